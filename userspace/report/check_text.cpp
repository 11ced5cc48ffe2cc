#include "report/check_text.hpp"

#include <fmt/core.h>

#include "os/text.hpp"
#include "report/topology_text.hpp"
#include "report/transfer_text.hpp"
#include "rules/machine/detection.hpp"
#include "rules/machine/nccl.hpp"

namespace peermem {
namespace {

std::string describe_provider(const std::optional<ModuleFile>& provider) {
    if (!provider || provider->name.empty()) {
        return provider ? "unreadable" : "none";
    }
    return provider->name + (provider->version.empty() ? "" : " " + provider->version);
}

std::string describe_client(const Snapshot& snapshot, const Run& run) {
    const auto* client = snapshot.running.client();
    if (client == nullptr) {
        return snapshot.running.modules_seen ? "none loaded" : "unknown";
    }
    std::string text = client->is_ours() ? client->version : "NVIDIA's " + client->name + " " + client->version;
    if (run.successful_load() != nullptr) {
        text +=
            run.unload && run.unload->succeeded() ? ", loaded for the test and unloaded again" : ", loaded just now";
    }
    if (const auto& counters = client->counters;
        counters.contains("live_regions") && counters.contains("live_bytes") && counters.contains("failures")) {
        text += fmt::format("; {} live regions, {} bytes, {} failures", counters.at("live_regions"),
                            counters.at("live_bytes"), counters.at("failures"));
    }
    return text;
}

// As in "2.23 and later: peer-memory; older: none".
std::string describe_detection(const std::vector<Detection>& all, const std::string& library) {
    std::vector<std::string> ranges;
    for (const auto& [name, since, route] : all) {
        if (name == library) {
            const char* rest = ranges.empty() ? "any release" : "older";
            ranges.push_back(fmt::format("{}: {}", since.empty() ? rest : "from " + since, name_of(route)));
        }
    }
    return join(ranges, "; ");
}

void add_job_advice(Table& table, const Snapshot& snapshot) {
    if (const auto found = detections(snapshot); !found.empty()) {
        table.push_back({"NCCL finds", describe_detection(found, "NCCL")});
        table.push_back({"UCX finds", describe_detection(found, "UCX")});
    }
    if (const auto ports = ready_ports(snapshot, {}); snapshot.platform.gb10 && !ports.empty()) {
        table.push_back({"For NCCL", "NCCL_IB_HCA=" + shell_word(hca_value(snapshot, ports))});
    }
}

std::string machine_summary(const Snapshot& snapshot, const Run& run) {
    Table table{{"Kernel", snapshot.running.release.empty() ? "unknown" : snapshot.running.release}};
    if (snapshot.platform.gb10) {
        table.push_back(
            {"Platform", "GB10" + (snapshot.platform.product.empty() ? "" : ", " + snapshot.platform.product)});
    }
    if (snapshot.tree) {
        table.push_back({"Providers", "RDMA: " + describe_provider(snapshot.tree->rdma_provider) +
                                          "; GPU: " + describe_provider(snapshot.tree->gpu_provider)});
    }
    table.push_back({"Module", describe_client(snapshot, run)});
    std::map<std::string, unsigned> models;
    for (const auto& gpu : snapshot.gpus.items) {
        ++models[gpu.name + (gpu.has_gpudirect() ? ", GPUDirect RDMA supported" : ", no GPUDirect RDMA")];
    }
    for (const auto& [model, count] : models) {
        table.push_back({"GPUs", fmt::format("{} x {}", count, model)});
    }
    if (const auto* remote = run.remote_snapshot()) {
        table.push_back({"Far end", fmt::format("{}: kernel {}; module {}", run.remote.value().host,
                                                remote->running.release, describe_client(*remote, Run()))});
    }
    add_job_advice(table, snapshot);
    return aligned(table);
}

std::string describe_transfer(const TransferSpec& spec, const Run& run) {
    uint64_t verified = 0;
    std::string state = "not tried";
    for (const auto& result : run.transfers) {
        if (result.spec == spec) {
            verified += result.bytes_verified;
            state = name_of(result.status);
        }
    }
    return run.is_proved(spec) ? fmt::format("ok, {} MiB verified", verified >> 20) : state;
}

// One row for each pair, and one column for each path.
std::string transfer_table(const Run& run) {
    std::map<Path, size_t> columns{{Path::host, 0}};
    for (const auto& spec : run.plan.proofs) {
        columns[spec.path];
    }
    Table table{{"GPU", "Port"}};
    for (auto& [path, column] : columns) {
        column = table[0].size();
        table[0].push_back(path == Path::host ? "host, as a control" : std::string(name_of(path)));
    }
    for (const auto& spec : run.plan.proofs.empty() ? run.plan.controls : run.plan.proofs) {
        const std::string gpu = spec.local.gpu ? spec.local.gpu->text() : "-";
        if (table.back()[0] != gpu || table.back()[1] != spec.local.label()) {
            table.push_back({gpu, spec.local.label()});
            table.back().resize(table[0].size(), "-");
            table.back().back() = describe_transfer(control_for(spec), run);
        }
        table.back()[columns[spec.path]] = describe_transfer(spec, run);
    }
    return table.size() > 1 ? aligned(table) : "";
}

std::string meaning(const Diagnosis& diagnosis, const CheckDetails& details) {
    const Run& run = details.run;
    const std::string limits = std::string(run.plan.busy.empty() ? "" : " Busy GPUs were left out.") +
                               (run.has_loopback() ? " This was a loopback: the cable was not tested." : "");
    switch (diagnosis.verdict) {
    case Verdict::gpudirect:
        return "GPU memory crossed the adapter directly, and every byte was right." + limits;
    case Verdict::host_memory:
        return "The route through host memory works, and every byte was right." + limits;
    case Verdict::faulty:
        return has_error(diagnosis.findings) ? "The first error above is the cause to mend."
                                             : "Warnings count as faults here.";
    default:
        if (details.offline) {
            return "No fault was seen. A copy of a machine can prove nothing.";
        }
        if (!diagnosis.ignored.empty() && !run.options.passive) {
            return "Findings were ignored, and not everything was proved.";
        }
        return run.options.passive ? "No fault was seen. A passive check moves no data."
                                   : "No fault was seen, but nothing was proved.";
    }
}

std::string next_step(const Diagnosis& diagnosis, const std::string& if_unproven) {
    const bool proved = diagnosis.verdict == Verdict::gpudirect || diagnosis.verdict == Verdict::host_memory;
    for (const auto& finding : diagnosis.findings) {
        if (finding.severity != Severity::info && !finding.fix.empty() && finding.id != Id::gpudirect_unsupported) {
            const Remedy& remedy = finding.fix[0];
            return remedy.command.empty() ? remedy.action + "; then run peermem-check again" : remedy.command;
        }
    }
    return proved ? "run your job; after a driver or kernel change, run peermem-check again" : if_unproven;
}

}  // namespace

std::string check_summary(const CheckDetails& details) {
    const auto& [snapshot, run, offline] = details;
    if (run.measures) {
        return paragraphs({machine_summary(snapshot, run), measurements_text(snapshot, run)});
    }
    return paragraphs({machine_summary(snapshot, run),
                       run.options.passive ? pairs_text(snapshot, run.options) : transfer_table(run)});
}

std::string verdict_lines(const Diagnosis& diagnosis, const std::string& meaning, const std::string& if_unproven) {
    return wrapped("Verdict: ", fmt::format("{}. {}", name_of(diagnosis.verdict), meaning)) +
           "Next: " + printable(next_step(diagnosis, if_unproven)) + "\n";
}

std::string check_closing(const Diagnosis& diagnosis, const CheckDetails& details) {
    return verdict_lines(diagnosis, meaning(diagnosis, details),
                         details.run.options.passive
                             ? "sudo peermem-check"
                             : "run peermem-check on a machine with a GPU that has GPUDirect and an RDMA adapter");
}

}  // namespace peermem
