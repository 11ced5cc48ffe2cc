#include "rules/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "findings/causes.hpp"
#include "machine/modules/names.hpp"
#include "os/text.hpp"
#include "rules/machine/detection.hpp"
#include "rules/machine/hardware.hpp"
#include "rules/machine/host.hpp"
#include "rules/machine/host_diff.hpp"
#include "rules/machine/inventory.hpp"
#include "rules/machine/nccl.hpp"
#include "rules/machine/network.hpp"
#include "rules/machine/pcie.hpp"
#include "rules/modules/disk.hpp"
#include "rules/transfer/proofs.hpp"
#include "rules/transfer/rates.hpp"
#include "rules/transfer/transfers.hpp"

namespace peermem {
namespace {

Finding vendor_module(const LoadedModule& client, const Run& run) {
    if (run.successful_load() != nullptr && !run.proves(Path::peer_memory)) {
        return {
            Id::peermem_still_loaded,
            Severity::warning,
            client.name,
            "this run loaded NVIDIA's module and could not prove the path; we unload only our own",
            {},
            {{Actor::administrator, "so that jobs do not hang on the path", "sudo rmmod " + shell_word(client.name)}}};
    }
    return {Id::vendor_module, Severity::info, client.name,
            run.proves(Path::peer_memory) ? "NVIDIA's own module works; the test went through it, and it is left alone"
                                          : "NVIDIA's own module is loaded, and is left alone"};
}

// What is on disk matters at the next load, not to the client that runs now.
Findings check_loaded_client(const Snapshot& snapshot, const LoadedModule& client, const Run& run) {
    Findings findings = at_most(Severity::warning, snapshot.tree ? check_disk(*snapshot.tree) : Findings());
    const bool unclaimed = std::any_of(run.transfers.begin(), run.transfers.end(), was_unclaimed);
    const bool matters = unclaimed && (run.options.insists_on(Path::peer_memory) || !run.proves_gpudirect());
    append(findings, at_most(matters ? Severity::error : Severity::warning, check_running(snapshot)));
    if (!client.is_ours()) {
        findings.push_back(vendor_module(client, run));
    }
    if (run.unload && !run.unload->succeeded()) {
        append(findings, at_most(Severity::warning, {unload_failed(snapshot, *run.unload)}));
    }
    return findings;
}

// A stub is still worth naming on such a machine, since its error is what brings people to us.
Findings check_needless_modules(const Snapshot& snapshot) {
    Findings stubs = snapshot.tree ? check_disk(*snapshot.tree) : Findings();
    std::erase_if(stubs, [](const auto& finding) { return finding.id != Id::peermem_stub; });
    for (auto& stub : stubs) {
        stub.fix.clear();
    }
    return at_most(Severity::info, stubs);
}

Findings check_without_client(const Snapshot& snapshot, const Run& run) {
    Findings findings = check_absent_client(snapshot, run.loads, run.wanted_to_load);
    if (!run.options.passive && run.loads.empty() &&
        std::none_of(run.transfers.begin(), run.transfers.end(), was_unclaimed)) {
        // The check never got as far as needing a module, so that none is loaded is no news.
        std::erase_if(findings, [](const auto& finding) { return finding.id == Id::peermem_not_loaded; });
    }
    // If dma-buf is there and fails, that is the news, and a module would fare no better.
    const bool dma_buf_failed = std::any_of(
        run.transfers.begin(), run.transfers.end(),
        [](const TransferResult& result) { return result.spec.path == Path::dma_buf && result.went_wrong(); });
    const bool has_dma_buf_instead =
        run.options.passive ? has_dma_buf(snapshot)
                            : (run.proves_gpudirect() || dma_buf_failed) && !run.options.insists_on(Path::peer_memory);
    return has_dma_buf_instead || run.proves(Path::peer_memory) ? at_most(Severity::warning, findings) : findings;
}

Findings check_modules(const Snapshot& snapshot, const Run& run) {
    const auto gpus = known_gpus(snapshot);
    if (run.measures && std::none_of(run.transfers.begin(), run.transfers.end(), [](const TransferResult& result) {
            return result.spec.path == Path::peer_memory;
        })) {
        return {};
    }
    if (std::none_of(gpus.begin(), gpus.end(),
                     [&](const Gpu& gpu) { return run.options.selects(gpu) && gpu.has_gpudirect(); })) {
        return check_needless_modules(snapshot);
    }
    Findings findings;
    const auto* client = snapshot.running.client();
    if (!snapshot.devices.rdma.empty()) {
        findings =
            client != nullptr ? check_loaded_client(snapshot, *client, run) : check_without_client(snapshot, run);
    }
    // The running kernel can be the next one too; without a client its faults are errors already.
    if (snapshot.next_tree || (snapshot.tree && client != nullptr)) {
        append(findings, check_next_kernel(snapshot.next_tree ? *snapshot.next_tree : *snapshot.tree));
    }
    return findings;
}

bool is_proved_on(const Run& run, const std::string& device) {
    return std::all_of(run.plan.proofs.begin(), run.plan.proofs.end(), [&](const TransferSpec& spec) {
        return !spec.local.gpu || spec.local.gpu->text() != device || run.is_proved(spec) ||
               run.has_alternative_path(spec);
    });
}

// The subject of a finding about a port is that port's label, as in mlx5_0:1.
bool says_the_same(const Finding& shown, const Finding& read) {
    const auto is_its_subject = [&](const std::string& device) {
        return read.subject == device || read.subject.starts_with(device + ":");
    };
    return shown.id == read.id &&
           (shown.subject == read.subject || std::any_of(shown.devices.begin(), shown.devices.end(), is_its_subject));
}

// What was read off the machine, corrected by what the transfers then showed.
Findings check_environment(const Snapshot& snapshot, const Run& run, const Findings& from_transfers) {
    const Pairs pairs = pair_devices(snapshot, run.options);
    Findings findings = check_pcie(snapshot, pairs);
    append(findings, check_inventory(snapshot, run.options));
    append(findings, check_host(snapshot));
    append(findings, check_network(snapshot, job_ports(snapshot, pairs)));
    append(findings, check_nccl_settings(snapshot, pairs));
    append(findings, check_detection(snapshot));
    std::erase_if(findings, [&](const Finding& finding) {
        return std::any_of(from_transfers.begin(), from_transfers.end(),
                           [&](const Finding& shown) { return says_the_same(shown, finding); });
    });

    const auto crossed = [&](const Finding& finding) {
        const auto& devices = finding.devices;
        return std::any_of(run.plan.proofs.begin(), run.plan.proofs.end(),
                           [&](const TransferSpec& spec) {
                               return is_gpudirect(spec.path) &&
                                      std::count(devices.begin(), devices.end(), spec.local.gpu.value().text()) > 0;
                           }) &&
               std::all_of(devices.begin(), devices.end(),
                           [&](const auto& device) { return is_proved_on(run, device); });
    };
    for (auto& finding : findings) {
        if (finding.id == Id::acs_redirect && finding.severity == Severity::error && crossed(finding)) {
            finding.severity = Severity::warning;
            finding.summary += "; the transfer did get through, so here it costs rate";
        }
    }
    return findings;
}

bool explains_missing_proof(const Finding& finding) {
    constexpr std::array obstacles{Id::worker_failed,       Id::no_gpu,
                                   Id::no_rdma_device,      Id::rdma_device_inaccessible,
                                   Id::adapter_unsupported, Id::gpu_busy,
                                   Id::cuda_failed,         Id::peermem_not_loaded,
                                   Id::path_unproven,       Id::dma_buf_unavailable};
    return finding.severity == Severity::warning && std::count(obstacles.begin(), obstacles.end(), finding.id) > 0;
}

// Makes the absence of a required path an error: its cause, where one is known.
void enforce(std::string_view required, bool is_direct, Findings& findings) {
    if (has_error(findings)) {
        return;
    }
    for (auto& finding : findings) {
        if (explains_missing_proof(finding) || (finding.id == Id::gpudirect_unsupported && is_direct)) {
            finding.severity = Severity::error;
        }
    }
    if (!has_error(findings)) {
        findings.push_back(
            {Id::path_unproven, Severity::error, std::string(required), "this path was required, and was not proved"});
    }
}

Verdict verdict_without_errors(const Run& run) {
    const auto& required = run.options.required;
    // An error that is ignored must not turn into a pass.
    if (!std::all_of(required.begin(), required.end(), [&](Path path) { return run.proves(path); }) ||
        (run.options.requires_gpudirect && !run.proves_gpudirect()) || (run.remote && !run.remote->problem.empty()) ||
        std::any_of(run.transfers.begin(), run.transfers.end(), std::mem_fn(&Outcome::went_wrong))) {
        return Verdict::unproven;
    }
    const auto& proofs = run.plan.proofs;
    const bool all_proved = !proofs.empty() && std::all_of(proofs.begin(), proofs.end(), [&](const TransferSpec& spec) {
        return run.is_proved(spec) || run.has_alternative_path(spec);
    });
    if (all_proved && run.proves_gpudirect()) {
        return Verdict::gpudirect;
    }
    const bool skipped_a_capable_gpu =
        std::any_of(run.plan.busy.begin(), run.plan.busy.end(), std::mem_fn(&Gpu::has_gpudirect));
    if (std::any_of(required.begin(), required.end(), is_gpudirect) || run.options.requires_gpudirect) {
        return Verdict::gpudirect;
    }
    return (all_proved && !skipped_a_capable_gpu) || !required.empty() ? Verdict::host_memory : Verdict::unproven;
}

Findings check_machine(const Snapshot& snapshot, const Run& run) {
    Findings findings = check_transfers(snapshot, run);
    append(findings, check_environment(snapshot, run, findings));
    append(findings, check_hardware(snapshot, run));
    append(findings, check_failed_proofs(snapshot, run));
    append(findings, check_modules(snapshot, run));
    for (auto& finding : findings) {
        if (finding.id == Id::ib_core_no_peer_api && run.proves(Path::dma_buf)) {
            finding.fix.insert(
                finding.fix.begin(),
                {Actor::user, "dma-buf is proved, and NCCL and UCX use it by themselves; start other programs with",
                 "peermem-check run -- PROGRAM"});
        }
    }
    return findings;
}

Findings check_remote_machine(const Snapshot& local, const Run& run, const RemoteMachine& remote) {
    Findings findings;
    if (!remote.problem.empty()) {
        findings.push_back(
            {Id::peer_unreachable,
             Severity::error,
             remote.host,
             remote.snapshot ? "the agent on that machine died or fell silent"
                             : "no agent could be started on that machine",
             {remote.problem},
             {remote.snapshot
                  ? Remedy{Actor::administrator, "see whether it is still up, and read its log there", "sudo dmesg"}
                  : Remedy{Actor::user,
                           "log in must need no password, and this version must be installed there "
                           "or named with --agent; try",
                           "ssh " + shell_word(remote.host) + " peermem-check --version"}}});
    }
    if (!remote.snapshot) {
        return findings;
    }
    append(findings, on_host(remote.host, check_machine(*remote.snapshot, run.remote_view())));
    append(findings, check_host_differences({host_config("this machine", local, std::string(version)),
                                             host_config(remote.host, *remote.snapshot, remote.version)}));
    for (const auto& device : run.plan.unmatched) {
        findings.push_back({Id::path_unproven,
                            run.plan.controls.empty() ? Severity::warning : Severity::info,
                            device.label(),
                            "that machine has no ready port of this one's subnet or kind, so it was not tested",
                            {},
                            {{Actor::user, "to try a routed way, name both ends with --nic and --far-nic"}}});
    }
    return findings;
}

}  // namespace

Diagnosis diagnose_findings(Findings findings, const Policy& policy) {
    Diagnosis diagnosis{Verdict::unproven, {}, ExitCode::success};
    for (auto& finding : findings) {
        const bool ignored = std::any_of(policy.ignored.begin(), policy.ignored.end(), [&](const Ignored& entry) {
            return entry.id == finding.id && (entry.subject.empty() || entry.subject == finding.subject);
        });
        (ignored ? diagnosis.ignored : diagnosis.findings).push_back(std::move(finding));
    }
    fold_by_cause(diagnosis.findings);
    const Severity failing = policy.warnings_fail ? Severity::warning : Severity::error;
    if (std::any_of(diagnosis.findings.begin(), diagnosis.findings.end(),
                    [&](const Finding& finding) { return finding.severity <= failing; })) {
        diagnosis.verdict = Verdict::faulty;
        diagnosis.exit_code = ExitCode::faulty;
    }
    return diagnosis;
}

Findings check_topology(const Snapshot& snapshot, const CheckOptions& options) {
    Findings findings = check_pcie(snapshot, pair_devices(snapshot, options));
    append(findings, check_inventory(snapshot, options));
    append(findings, check_presence(snapshot, options));
    return findings;
}

Diagnosis diagnose(const Snapshot& snapshot, const Run& run) {
    Findings findings = check_machine(snapshot, run);
    if (run.remote) {
        append(findings, check_remote_machine(snapshot, run, *run.remote));
    }
    if (run.measures) {
        append(findings, check_rates(snapshot, run.remote_snapshot(), run.transfers));
    }
    // What was not finished is unproven, required or not.
    const bool finished = std::none_of(run.transfers.begin(), run.transfers.end(), was_not_finished);
    for (const Path required : run.options.required) {
        if (finished && !run.proves(required)) {
            enforce(name_of(required), is_gpudirect(required), findings);
        }
    }
    if (finished && run.options.requires_gpudirect && !run.proves_gpudirect()) {
        enforce("gpudirect", true, findings);
    }

    Diagnosis diagnosis = diagnose_findings(std::move(findings), run.options.policy);
    if (diagnosis.verdict != Verdict::faulty && !run.options.passive) {
        diagnosis.verdict = verdict_without_errors(run);
        diagnosis.exit_code = diagnosis.verdict == Verdict::unproven ? ExitCode::unproven : ExitCode::success;
    }
    return diagnosis;
}

}  // namespace peermem
