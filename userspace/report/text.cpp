#include "os/text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/report.hpp"
#include "rules/build_plan.hpp"
#include "rules/module_fit.hpp"

namespace peermem {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::string aligned(Table table) {
    std::vector<size_t> widths;
    for (auto& row : table) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t i = 0; i < row.size(); ++i) {
            row[i] = printable(row[i]);
            widths[i] = std::max(widths[i], row[i].size());
        }
    }
    std::string text;
    for (const auto& row : table) {
        for (size_t i = 0; i < row.size(); ++i) {
            text += i + 1 < row.size() ? fmt::format("{:{}}  ", row[i], widths[i]) : row[i] + "\n";
        }
    }
    return text;
}

std::string wrapped(std::string_view lead, std::string_view words) {
    constexpr size_t width = 100;
    const std::string safe = printable(words);
    std::string text(lead);
    size_t column = lead.size();
    for (const auto word : split(safe, ' ')) {
        if (column > lead.size()) {
            const bool fits = column + 1 + word.size() <= width;
            text += fits ? " " : "\n" + std::string(lead.size(), ' ');
            column = fits ? column + 1 : lead.size();
        }
        text += word;
        column += word.size();
    }
    return text + "\n";
}

std::string paragraphs(std::vector<std::string> parts) {
    std::erase(parts, "");
    return join(parts, "\n");
}

std::string describe_provider(const std::optional<ModuleFile>& provider) {
    if (!provider || provider->name.empty()) {
        return provider ? "unreadable" : "none";
    }
    return provider->name + (provider->version.empty() ? "" : " " + provider->version);
}

std::string describe_client(const Snapshot& snapshot, const Run& run) {
    const auto* client = snapshot.running.client();
    if (client == nullptr) {
        return "none loaded";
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

std::string machine_summary(const Snapshot& snapshot, const Run& run) {
    Table table{{"Kernel", snapshot.running.release}};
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
    return aligned(table);
}

std::string describe_job(const Job& job, const std::vector<TransferResult>& results) {
    uint64_t verified = 0;
    std::string state = "not tried";
    for (const auto& result : results) {
        if (result.job == job) {
            verified += result.bytes_verified;
            state = name_of(result.status);
        }
    }
    return is_proved(job, results) ? fmt::format("ok, {} MiB verified", verified >> 20) : state;
}

std::string transfer_table(const Run& run) {
    Table table{{"GPU", "Port", "Path", "WRITE and READ, both ways", "Host-memory control"}};
    for (const auto& job : run.plan.proofs.empty() ? run.plan.controls : run.plan.proofs) {
        table.push_back({job.gpu ? job.gpu->text() : "-", fmt::format("{}:{}", job.nic, job.port),
                         std::string(name_of(job.path)), job.gpu ? describe_job(job, run.transfers) : "-",
                         describe_job(control_for(job), run.transfers)});
    }
    return table.size() > 1 ? aligned(table) : "";
}

std::string meaning(const Judgement& judgement, const Run& run) {
    const std::string skipped = run.plan.busy.empty() ? "" : " Busy GPUs were left out.";
    switch (judgement.verdict) {
    case Verdict::gpudirect:
        return "GPU memory crossed the adapter directly, and every byte was right." + skipped +
               " This was a loopback: the cable was not tested.";
    case Verdict::host_memory:
        return "The route through host memory works, and every byte was right." + skipped +
               " This was a loopback: the cable was not tested.";
    case Verdict::faulty:
        return "The first error above is the cause to mend.";
    default:
        return run.options.passive ? "No fault was seen. A passive check moves no data."
                                   : "No fault was seen, but nothing was proved.";
    }
}

std::string next_step(const Judgement& judgement, const Run& run) {
    const bool proved = judgement.verdict == Verdict::gpudirect || judgement.verdict == Verdict::host_memory;
    for (const auto& finding : judgement.findings) {
        if (finding.severity != Severity::info && !finding.fix.empty() && finding.id != Id::gpudirect_unsupported) {
            const Remedy& remedy = finding.fix[0];
            return remedy.command.empty() ? remedy.action + "; then run peermem-check again" : remedy.command;
        }
    }
    if (proved) {
        return "run your job; after a driver or kernel change, run peermem-check again";
    }
    return run.options.passive ? "sudo peermem-check"
                               : "run peermem-check on a machine with a GPU that has GPUDirect and an RDMA adapter";
}

std::string render(const Judgement& judgement, const CheckDetails& details) {
    const std::string verdict =
        wrapped("Verdict: ", fmt::format("{}. {}", name_of(judgement.verdict), meaning(judgement, details.run))) +
        "Next: " + printable(next_step(judgement, details.run)) + "\n";
    return paragraphs({machine_summary(details.snapshot, details.run), transfer_table(details.run),
                       to_text(judgement.findings), verdict});
}

std::string render(const Judgement& judgement, const ModuleTree& tree) {
    Table symbols{{"Symbol", "CRC", "Export", "Provider"}};
    for (const auto& [name, provider, offer] : needed_symbols(tree)) {
        if (provider == nullptr) {
            symbols.push_back({name, "-", "-", "none"});
        } else {
            symbols.push_back({name, crc_text(offer.crc), offer.gpl_only ? "GPL" : "any", provider->path});
        }
    }
    Table clients{{"State", "Version", "Peer-memory module"}};
    for (const auto* client : clients_on_disk(tree)) {
        clients.push_back({std::string(name_of(assess(tree, *client).fit)), client->version, client->path});
    }
    return paragraphs({aligned({{"Kernel", tree.kernel}}), aligned(symbols),
                       clients.size() > 1 ? aligned(clients) : "No peer-memory module is on disk.\n",
                       to_text(judgement.findings)});
}

std::string render(const Judgement& judgement, const std::vector<KernelSync>& kernels) {
    Table table{{"Kernel", "Action", "State"}};
    for (const auto& kernel : kernels) {
        table.push_back({kernel.kernel, std::string(name_of(kernel.action)), std::string(name_of(kernel.state))});
    }
    return paragraphs({kernels.empty() ? "No kernel is installed.\n" : aligned(table), to_text(judgement.findings)});
}

std::string render(const Judgement& judgement, const Outcome& outcome) {
    return paragraphs({to_text(judgement.findings), printable(outcome.text) + "\n"});
}

}  // namespace

std::string printable(std::string_view text) {
    std::string safe;
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        safe += byte >= ' ' && byte <= '~' ? std::string(1, letter) : fmt::format("\\x{:02x}", byte);
    }
    return safe;
}

std::string to_text(const Findings& findings) {
    std::vector<std::string> parts;
    for (const auto& finding : findings) {
        std::string text =
            fmt::format("{}: {} ({})\n", name_of(finding.severity), name_of(finding.id), printable(finding.subject));
        text += wrapped("  ", finding.summary);
        for (const auto& line : finding.evidence) {
            text += "  seen: " + printable(line) + "\n";
        }
        for (const auto& remedy : finding.fix) {
            text +=
                wrapped("  fix:  ", Remedy{remedy.actor, remedy.action}.text() + (remedy.command.empty() ? "" : ":"));
            text += remedy.command.empty() ? "" : "          " + printable(remedy.command) + "\n";
        }
        parts.push_back(text);
    }
    return paragraphs(parts);
}

std::string to_text(const Report& report) {
    return std::visit([&](const auto& details) { return render(report.judgement, details); }, report.details);
}

}  // namespace peermem
