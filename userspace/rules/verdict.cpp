#include "rules/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "rules/disk.hpp"
#include "rules/hardware.hpp"
#include "rules/transfers.hpp"

namespace peermem {
namespace {

Finding vendor_module(const LoadedModule& client, const Run& run) {
    if (run.successful_load() != nullptr && !run.proves(Path::peer_memory)) {
        return {Id::peermem_still_loaded,
                Severity::warning,
                client.name,
                "this run loaded NVIDIA's module and could not prove the path; we unload only our own",
                {},
                {{Actor::administrator, "so that jobs do not hang on the path", "sudo rmmod " + client.name}}};
    }
    return {Id::vendor_module, Severity::info, client.name,
            run.proves(Path::peer_memory) ? "NVIDIA's own module works; the test went through it, and it is left alone"
                                          : "NVIDIA's own module is loaded, and is left alone"};
}

// What is on disk matters at the next load, not to the client that runs now.
Findings judge_loaded_client(const Snapshot& snapshot, const LoadedModule& client, const Run& run) {
    Findings findings = at_most(Severity::warning, snapshot.tree ? judge_disk(*snapshot.tree) : Findings());
    const bool unclaimed = std::any_of(run.transfers.begin(), run.transfers.end(), was_unclaimed);
    append(findings, at_most(unclaimed ? Severity::error : Severity::warning, judge_running(snapshot)));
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
    const auto& gpus = snapshot.gpus.items;
    const bool may_use_dma_buf =
        run.options.passive && std::any_of(gpus.begin(), gpus.end(), std::mem_fn(&Gpu::supports_dma_buf));
    return may_use_dma_buf || run.proves(Path::peer_memory) ? at_most(Severity::warning, findings) : findings;
}

Findings judge_modules(const Snapshot& snapshot, const Run& run) {
    const auto gpus = selected_gpus(snapshot, run.options);
    const bool capable = gpus.empty() ? !snapshot.pci_gpus.empty() && !is_gb10_machine(snapshot.pci_gpus)
                                      : std::any_of(gpus.begin(), gpus.end(), std::mem_fn(&Gpu::has_gpudirect));
    if (!capable) {
        return judge_needless_modules(snapshot);
    }
    Findings findings;
    const auto* client = snapshot.running.client();
    if (!snapshot.rdma_devices.empty()) {
        findings =
            client != nullptr ? judge_loaded_client(snapshot, *client, run) : judge_without_client(snapshot, run);
    }
    // The running kernel can be the next one too; without a client its faults are errors already.
    if (snapshot.next_tree || (snapshot.tree && client != nullptr)) {
        append(findings, judge_next_kernel(snapshot.next_tree ? *snapshot.next_tree : *snapshot.tree));
    }
    return findings;
}

bool explains_missing_proof(const Finding& finding) {
    constexpr std::array obstacles{
        Id::worker_failed,       Id::no_gpu,   Id::no_rdma_device, Id::rdma_device_inaccessible,
        Id::adapter_unsupported, Id::gpu_busy, Id::cuda_failed,    Id::peermem_not_loaded,
        Id::path_unproven};
    return finding.severity == Severity::warning && std::count(obstacles.begin(), obstacles.end(), finding.id) > 0;
}

// Makes the absence of a required path an error: its cause, where one is known.
void enforce(Path required, Findings& findings) {
    for (auto& finding : findings) {
        if (explains_missing_proof(finding) ||
            (finding.id == Id::gpudirect_unsupported && required == Path::peer_memory)) {
            finding.severity = Severity::error;
        }
    }
    if (!has_error(findings)) {
        findings.push_back({Id::path_unproven, Severity::error, std::string(name_of(required)),
                            "this path was required, and was not proved"});
    }
}

Verdict verdict_without_errors(const Run& run) {
    const auto& required = run.options.required;
    const bool all_proved =
        !run.plan.proofs.empty() && std::all_of(run.plan.proofs.begin(), run.plan.proofs.end(),
                                                [&](const Job& job) { return is_proved(job, run.transfers); });
    const bool skipped_a_capable_gpu =
        std::any_of(run.plan.busy.begin(), run.plan.busy.end(), std::mem_fn(&Gpu::has_gpudirect));
    if (all_proved && run.proves(Path::peer_memory)) {
        return Verdict::gpudirect;
    }
    const bool only_host_asked =
        !required.empty() && std::count(required.begin(), required.end(), Path::peer_memory) == 0;
    return (all_proved && !skipped_a_capable_gpu) || only_host_asked ? Verdict::host_memory : Verdict::unproven;
}

}  // namespace

const ModuleChange* Run::successful_load() const {
    return !loads.empty() && loads.back().succeeded() ? &loads.back() : nullptr;
}

bool Run::proves(Path path) const {
    auto jobs = path == Path::host ? plan.controls : plan.proofs;
    std::erase_if(jobs, [&](const Job& job) { return job.path != path; });
    return !jobs.empty() &&
           std::all_of(jobs.begin(), jobs.end(), [&](const Job& job) { return is_proved(job, transfers); });
}

bool Run::refutes_peer_memory() const {
    return std::any_of(transfers.begin(), transfers.end(), [](const TransferResult& result) {
        return result.job.path == Path::peer_memory &&
               (result.status == Status::failed || result.status == Status::timeout);
    });
}

bool Run::covers_every_gpu() const {
    return options.gpus.empty() && options.nics.empty() && plan.busy.empty();
}

Judgement judge_without_transfer(Findings findings) {
    order_by_cause(findings);
    if (has_error(findings)) {
        return {Verdict::faulty, std::move(findings), ExitCode::faulty};
    }
    return {Verdict::unproven, std::move(findings), ExitCode::success};
}

Judgement judge_check(const Snapshot& snapshot, const Run& run) {
    Findings findings = judge_hardware(snapshot, run.options, run.plan);
    append(findings, judge_modules(snapshot, run));
    append(findings, judge_transfers(snapshot, run.transfers));
    for (const Path required : run.options.required) {
        if (!run.proves(required) && !has_error(findings)) {
            enforce(required, findings);
        }
    }

    Judgement judgement = judge_without_transfer(std::move(findings));
    if (judgement.verdict != Verdict::faulty && !run.options.passive) {
        judgement.verdict = verdict_without_errors(run);
        judgement.exit_code = judgement.verdict == Verdict::unproven ? ExitCode::unproven : ExitCode::success;
    }
    return judgement;
}

}  // namespace peermem
