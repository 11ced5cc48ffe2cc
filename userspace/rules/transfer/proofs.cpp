#include "rules/transfer/proofs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "findings/merge.hpp"
#include "os/text.hpp"
#include "rules/job/detection.hpp"
#include "rules/transfer/transfers.hpp"

namespace peermem {
namespace {

// Returns only persistent local failures: not those of the link or the remote machine, nor those that depend on the
// load, such as a full BAR1. A dead adapter is not stored, since a later check sees its state in the kernel log.
std::optional<FailedProof> persistent_local_failure(const Snapshot& snapshot, const Run& run,
                                                    const TransferResult& result) {
    constexpr std::array faults{Id::data_mismatch,    Id::p2p_path_blocked, Id::adapter_failed, Id::driver_hung,
                                Id::peermem_deadlock, Id::worker_failed,    Id::cuda_failed,    Id::gpu_mr_bad_address};
    // The driver tears its queues down before it announces its removal, so a failure can come without that event.
    const bool is_gone =
        result.stage == Stage::connect && (result.error_number == ENODEV || result.error_number == EIO);
    const auto finding = check_transfer(snapshot, run, result);
    if (!finding || !finding->is_error() || !contains(faults, finding->id) || result.lost_its_adapter() || is_gone ||
        (result.where != Where::here && result.where != Where::both) || run.has_alternative_path(result.spec)) {
        return std::nullopt;
    }
    return FailedProof{proof_subject(result.spec.path, result.spec.local), std::string(name_of(finding->id)),
                       finding->evidence.at(0)};
}

bool uses_path(Path path, const ProofSubject& subject) {
    return subject.path == name_of(path);
}

// True if the path no longer exists, so that no job can use it and no check could pass on it.
bool path_is_gone(const Snapshot& snapshot, const ProofSubject& subject) {
    if (uses_path(Path::peer_memory, subject)) {
        return snapshot.tree && snapshot.running.client() == nullptr && load_candidates(snapshot).empty();
    }
    return uses_path(Path::dma_buf, subject) && !has_dma_buf(snapshot);
}

bool has_passed(const Snapshot& snapshot, const Run& run, const ProofSubject& subject) {
    const auto is_passing_test = [&](const TransferSpec& spec) {
        return spec.local.gpu == subject.gpu && spec.local.nic == subject.nic && run.is_proved(spec) &&
               (uses_path(spec.path, subject) || (is_gpudirect(spec.path) && path_is_gone(snapshot, subject)));
    };
    return std::ranges::any_of(run.plan.controls, is_passing_test) ||
           std::ranges::any_of(run.plan.proofs, is_passing_test);
}

// True if loading the module hung, or if GPU memory could not be registered through it afterwards.
bool loaded_module_failed(const Run& run) {
    const auto was_refused = [](const TransferResult& result) {
        return result.spec.path == Path::peer_memory && result.stage == Stage::registration && !result.is_ok() &&
               !was_not_finished(result) && !result.lost_its_adapter() &&
               result.control_afterwards != ControlAfterwards::failed;
    };
    return (!run.loads.empty() && run.loads.back().timed_out) ||
           (run.successful_load() != nullptr && std::ranges::any_of(run.transfers, was_refused));
}

std::optional<bool> next_hold(const Snapshot& snapshot, const Run& run, const ProofUpdate& update) {
    const auto uses_module = [](const FailedProof& failure) { return uses_path(Path::peer_memory, failure.subject); };
    if (std::ranges::any_of(update.failed, uses_module) || loaded_module_failed(run)) {
        return true;
    }
    const auto earlier = filtered(snapshot.proofs.failures, uses_module);
    const bool all_fixed = !earlier.empty() && std::ranges::all_of(earlier, [&](const auto& failure) {
        return update.settles(failure.subject);
    });
    const bool lifts =
        snapshot.settings.on_hold && run.proves(Path::peer_memory) && (run.covers_every_gpu() || all_fixed);
    return lifts ? std::optional(false) : std::nullopt;
}

// A stored failure is not reported while its device is absent or inaccessible.
bool is_selected(const Snapshot& snapshot, const CheckOptions& options, const ProofSubject& subject) {
    const auto gpus = known_gpus(snapshot);
    const auto* adapter = snapshot.devices.find(subject.nic);
    return (subject.nic.empty() || (adapter != nullptr && adapter->accessible && options.selects(subject.nic))) &&
           (!subject.gpu || std::ranges::any_of(gpus, [&](const Gpu& gpu) {
               return gpu.address == subject.gpu && options.selects(gpu);
           }));
}

std::string time_text(uint64_t seconds) {
    const auto moment = static_cast<time_t>(seconds);
    std::array<char, 40> text{};
    tm parts{};
    const bool fits =
        gmtime_r(&moment, &parts) != nullptr && strftime(text.data(), text.size(), "%F %R UTC", &parts) > 0;
    return fits ? text.data() : "an unknown time";
}

Finding earlier_failure(const FailedProof& failure) {
    const auto& [gpu, nic, path] = failure.subject;
    const TransferSpec spec{Path::host, {nic, 1, gpu}};
    const bool needs_require_option = path == name_of(Path::pinned_host);
    Finding finding =
        Finding(Id::proof_failed, subject_of(spec))
            .with_brief(failure.cause + " on " + path)
            .with_evidence(fmt::format("{} at {}: {}", failure.cause, time_text(failure.time), failure.detail))
            .about(scopes_of(spec));
    finding.remedies.front().command += (gpu ? " --gpu " + gpu->text() : "") + " --nic " + shell_word(nic) +
                                        (needs_require_option ? " --require " + path : "");
    return finding;
}

Finding earlier_nccl_failure(const FailedProof& failure) {
    const auto& [gpu, nic, path] = failure.subject;
    return Finding(Id::proof_failed, "NCCL")
        .with_summary("An earlier NCCL collective on this machine returned wrong values, and none has passed since.")
        .with_brief(failure.cause + " in NCCL")
        .with_evidence(fmt::format("{} at {}: {}", failure.cause, time_text(failure.time), failure.detail))
        .with_evidence("not yet retested: GPU " + (gpu ? gpu->text() : "unknown") + (nic.empty() ? "" : " with " + nic))
        .with_remedies(
            {{Actor::administrator, "Fix the cause of that failure, then repeat the test", "sudo peermem-check nccl"}})
        .about(Scope::Kind::isolated);
}

}  // namespace

ProofSubject proof_subject(Path path, const DeviceRef& device) {
    return {path == Path::host ? std::nullopt : device.gpu, device.nic, std::string(name_of(path))};
}

ProofUpdate proof_update(const Snapshot& snapshot, const Run& run) {
    ProofUpdate update;
    for (const auto& result : run.transfers) {
        if (auto failure = persistent_local_failure(snapshot, run, result);
            failure && !update.settles(failure->subject)) {
            update.failed.push_back(*std::move(failure));
        }
    }
    for (const auto& earlier : snapshot.proofs.failures) {
        if (!update.settles(earlier.subject) && has_passed(snapshot, run, earlier.subject)) {
            update.passed.push_back(earlier.subject);
        }
    }
    update.hold = next_hold(snapshot, run, update);
    return update;
}

Findings check_failed_proofs(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const Run& run = facts.run;
    if (const std::string file = proof_record_file("/"); !snapshot.proofs.problem.empty()) {
        return {Finding(Id::proof_failed, file)
                    .with_summary("An earlier transfer failed on this machine, and the record of it cannot be read.")
                    .with_evidence(snapshot.proofs.problem)
                    .with_remedies({{Actor::administrator, "Remove the record, and test every path again",
                                     "sudo rm " + file + " && sudo peermem-check"}})};
    }
    const ProofUpdate update = proof_update(snapshot, run);
    Findings findings;
    for (const auto& failure : snapshot.proofs.failures) {
        if (!update.settles(failure.subject) && is_selected(snapshot, run.options, failure.subject)) {
            const bool is_from_nccl =
                failure.subject.path == nccl_direct_path || failure.subject.path == nccl_host_path;
            merge(findings, is_from_nccl ? earlier_nccl_failure(failure) : earlier_failure(failure),
                  Sameness::statement);
        }
    }
    return findings;
}

}  // namespace peermem
