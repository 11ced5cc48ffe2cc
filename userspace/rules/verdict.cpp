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
Findings judge_loaded_client(const Snapshot& snapshot, const LoadedModule& client, const Run& run) {
    Findings findings = at_most(Severity::warning, snapshot.tree ? judge_disk(*snapshot.tree) : Findings());
    const bool unclaimed = std::any_of(run.transfers.begin(), run.transfers.end(), was_unclaimed);
    const bool matters = unclaimed && (run.options.insists_on(Path::peer_memory) || !run.proves_gpudirect());
    append(findings, at_most(matters ? Severity::error : Severity::warning, judge_running(snapshot)));
    if (!client.is_ours()) {
        findings.push_back(vendor_module(client, run));
    }
    if (run.unload && !run.unload->succeeded()) {
        append(findings, at_most(Severity::warning, {unload_failed(snapshot, *run.unload)}));
    }
    return findings;
}

// A stub is still worth naming on such a machine, since its error is what brings people to us.
Findings judge_needless_modules(const Snapshot& snapshot) {
    Findings stubs = snapshot.tree ? judge_disk(*snapshot.tree) : Findings();
    std::erase_if(stubs, [](const auto& finding) { return finding.id != Id::peermem_stub; });
    for (auto& stub : stubs) {
        stub.fix.clear();
    }
    return at_most(Severity::info, stubs);
}

Findings judge_without_client(const Snapshot& snapshot, const Run& run) {
    Findings findings = judge_absent_client(snapshot, run.loads, run.wanted_to_load);
    if (!run.options.passive && run.loads.empty() &&
        std::none_of(run.transfers.begin(), run.transfers.end(), was_unclaimed)) {
        // The check never got as far as needing a module, so that none is loaded is no news.
        std::erase_if(findings, [](const auto& finding) { return finding.id == Id::peermem_not_loaded; });
    }
    // If dma-buf is there and fails, that is the news, and a module would fare no better.
    const bool dma_buf_failed = std::any_of(
        run.transfers.begin(), run.transfers.end(),
        [](const TransferResult& result) { return result.job.path == Path::dma_buf && result.went_wrong(); });
    const bool has_dma_buf_instead =
        run.options.passive ? has_dma_buf(snapshot)
                            : (run.proves_gpudirect() || dma_buf_failed) && !run.options.insists_on(Path::peer_memory);
    return has_dma_buf_instead || run.proves(Path::peer_memory) ? at_most(Severity::warning, findings) : findings;
}

Findings judge_modules(const Snapshot& snapshot, const Run& run) {
    const auto gpus = known_gpus(snapshot);
    if (run.measures && std::none_of(run.transfers.begin(), run.transfers.end(), [](const TransferResult& result) {
            return result.job.path == Path::peer_memory;
        })) {
        return {};
    }
    if (std::none_of(gpus.begin(), gpus.end(),
                     [&](const Gpu& gpu) { return run.options.selects(gpu) && gpu.has_gpudirect(); })) {
        return judge_needless_modules(snapshot);
    }
    Findings findings;
    const auto* client = snapshot.running.client();
    if (!snapshot.devices.rdma.empty()) {
        findings =
            client != nullptr ? judge_loaded_client(snapshot, *client, run) : judge_without_client(snapshot, run);
    }
    // The running kernel can be the next one too; without a client its faults are errors already.
    if (snapshot.next_tree || (snapshot.tree && client != nullptr)) {
        append(findings, judge_next_kernel(snapshot.next_tree ? *snapshot.next_tree : *snapshot.tree));
    }
    return findings;
}

bool is_proved_on(const Run& run, const std::string& device) {
    return std::all_of(run.plan.proofs.begin(), run.plan.proofs.end(), [&](const Job& job) {
        return !job.near.gpu || job.near.gpu->text() != device || run.is_proved(job) || run.is_excused(job);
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
Findings judge_surroundings(const Snapshot& snapshot, const Run& run, const Findings& from_transfers) {
    const Pairs pairs = pair_devices(snapshot, run.options);
    Findings findings = judge_pcie(snapshot, pairs);
    append(findings, judge_inventory(snapshot, run.options));
    append(findings, judge_host(snapshot));
    append(findings, judge_network(snapshot, job_ports(snapshot, pairs)));
    append(findings, judge_nccl_settings(snapshot, pairs));
    append(findings, judge_detection(snapshot));
    std::erase_if(findings, [&](const Finding& finding) {
        return std::any_of(from_transfers.begin(), from_transfers.end(),
                           [&](const Finding& shown) { return says_the_same(shown, finding); });
    });

    const auto crossed = [&](const Finding& finding) {
        const auto& devices = finding.devices;
        return std::any_of(run.plan.proofs.begin(), run.plan.proofs.end(),
                           [&](const Job& job) {
                               return is_gpudirect(job.path) &&
                                      std::count(devices.begin(), devices.end(), job.near.gpu.value().text()) > 0;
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
        (run.options.requires_gpudirect && !run.proves_gpudirect()) || (run.far && !run.far->trouble.empty()) ||
        std::any_of(run.transfers.begin(), run.transfers.end(), std::mem_fn(&Outcome::went_wrong))) {
        return Verdict::unproven;
    }
    const auto& proofs = run.plan.proofs;
    const bool all_proved = !proofs.empty() && std::all_of(proofs.begin(), proofs.end(), [&](const Job& job) {
        return run.is_proved(job) || run.is_excused(job);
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

Findings judge_machine(const Snapshot& snapshot, const Run& run) {
    Findings findings = judge_transfers(snapshot, run);
    append(findings, judge_surroundings(snapshot, run, findings));
    append(findings, judge_hardware(snapshot, run));
    append(findings, judge_failed_proofs(snapshot, run));
    append(findings, judge_modules(snapshot, run));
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

Findings judge_far_machine(const Snapshot& near, const Run& run, const FarMachine& far) {
    Findings findings;
    if (!far.trouble.empty()) {
        findings.push_back(
            {Id::peer_unreachable,
             Severity::error,
             far.host,
             far.snapshot ? "the agent on that machine died or fell silent"
                          : "no agent could be started on that machine",
             {far.trouble},
             {far.snapshot
                  ? Remedy{Actor::administrator, "see whether it is still up, and read its log there", "sudo dmesg"}
                  : Remedy{Actor::user,
                           "log in must need no password, and this version must be installed there "
                           "or named with --agent; try",
                           "ssh " + shell_word(far.host) + " peermem-check --version"}}});
    }
    if (!far.snapshot) {
        return findings;
    }
    append(findings, on_host(far.host, judge_machine(*far.snapshot, run.seen_from_afar())));
    append(findings, judge_likeness({traits_of("this machine", near, std::string(version)),
                                     traits_of(far.host, *far.snapshot, far.version)}));
    for (const auto& place : run.plan.unmatched) {
        findings.push_back({Id::path_unproven,
                            run.plan.controls.empty() ? Severity::warning : Severity::info,
                            place.label(),
                            "that machine has no ready port of this one's subnet or kind, so it was not tested",
                            {},
                            {{Actor::user, "to try a routed way, name both ends with --nic and --far-nic"}}});
    }
    return findings;
}

}  // namespace

Judgement judge_without_transfer(Findings findings, const Policy& policy) {
    Judgement judgement{Verdict::unproven, {}, ExitCode::success};
    for (auto& finding : findings) {
        const bool ignored = std::any_of(policy.ignored.begin(), policy.ignored.end(), [&](const Ignored& entry) {
            return entry.id == finding.id && (entry.subject.empty() || entry.subject == finding.subject);
        });
        (ignored ? judgement.ignored : judgement.findings).push_back(std::move(finding));
    }
    fold_by_cause(judgement.findings);
    const Severity failing = policy.warnings_fail ? Severity::warning : Severity::error;
    if (std::any_of(judgement.findings.begin(), judgement.findings.end(),
                    [&](const Finding& finding) { return finding.severity <= failing; })) {
        judgement.verdict = Verdict::faulty;
        judgement.exit_code = ExitCode::faulty;
    }
    return judgement;
}

Findings judge_topology(const Snapshot& snapshot, const CheckOptions& options) {
    Findings findings = judge_pcie(snapshot, pair_devices(snapshot, options));
    append(findings, judge_inventory(snapshot, options));
    append(findings, judge_presence(snapshot, options));
    return findings;
}

Judgement judge_check(const Snapshot& snapshot, const Run& run) {
    Findings findings = judge_machine(snapshot, run);
    if (run.far) {
        append(findings, judge_far_machine(snapshot, run, *run.far));
    }
    if (run.measures) {
        append(findings, judge_rates(snapshot, run.far_snapshot(), run.transfers));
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

    Judgement judgement = judge_without_transfer(std::move(findings), run.options.policy);
    if (judgement.verdict != Verdict::faulty && !run.options.passive) {
        judgement.verdict = verdict_without_errors(run);
        judgement.exit_code = judgement.verdict == Verdict::unproven ? ExitCode::unproven : ExitCode::success;
    }
    return judgement;
}

}  // namespace peermem
