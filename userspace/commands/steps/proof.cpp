#include "commands/steps/proof.hpp"

#include <algorithm>

#include "rules/transfer/proofs.hpp"
#include "rules/transfer/transfers.hpp"
#include "transfer/controls.hpp"

namespace peermem {
namespace {

using Results = std::vector<TransferResult>;

Results attempt(const std::vector<TransferSpec>& specs, const Workload& workload, ProofEffects& machine) {
    try {
        return machine.transfer(specs, workload);
    } catch (const std::exception& error) {
        // Such as a fork that fails. It must not skip the unloading.
        Results results;
        for (const auto& spec : specs) {
            results.push_back({unfinished(error.what()), spec, workload.steps.at(0)});
        }
        return results;
    }
}

// A hang or a crash of the worker ends all of its transfers, and limits such as memlock are shared.
bool may_be_anothers_fault(const TransferResult& result, bool is_the_only_failure) {
    if (result.is_ok() || result.stage == Stage::verify || result.completion_status != 0 || result.lost_its_adapter()) {
        return false;
    }
    const bool hit_a_limit = result.error_number == ENOMEM || result.error_number == EPERM;
    return was_not_finished(result) || hit_a_limit || (result.went_wrong() && !is_the_only_failure);
}

// Side by side, and then one at a time whatever may have failed through another's fault.
Results transfer_group(const std::vector<TransferSpec>& specs, const Workload& workload, ProofEffects& machine) {
    const Results together = attempt(specs, workload, machine);
    const auto failures = std::ranges::count_if(together, &Outcome::went_wrong);
    Results results = together;
    for (const auto& result : specs.size() > 1 ? together : Results()) {
        if (may_be_anothers_fault(result, failures == 1) && !machine.must_stop()) {
            std::erase_if(results, [&](const TransferResult& other) { return other.spec == result.spec; });
            std::ranges::move(attempt({result.spec}, workload, machine), std::back_inserter(results));
        }
    }
    // A failure that does not repeat has still happened.
    return failures > 0 && std::ranges::none_of(results, &Outcome::went_wrong) ? together : results;
}

void transfer(Run& run, const std::vector<TransferSpec>& batch, ProofEffects& machine) {
    for (const auto& specs : groups_of(batch)) {
        Results results = transfer_group(specs, run.plan.load_of(specs[0]), machine);
        repeat_controls(results,
                        [&](const auto& controls) { return transfer_group(controls, quick_proof(), machine); });
        std::ranges::move(results, std::back_inserter(run.transfers));
    }
}

}  // namespace

Plan plan_check(const Snapshot& snapshot, const CheckOptions& options) {
    if (options.passive) {
        return {};
    }
    TransferChoice choice{.only_where_useful = {Path::dma_buf, Path::pinned_host}};
    std::erase_if(choice.only_where_useful, [&](Path path) { return options.requires_path(path); });
    return plan_transfer(nearest_rails(snapshot, options), nullptr, choice);
}

Run prove(Snapshot& snapshot, const CheckOptions& options, ProofEffects& machine) {
    Run run(options.passive ? RunKind::passive : RunKind::check, options);
    run.plan = plan_check(snapshot, options);
    transfer(run, run.plan.controls, machine);
    Plan rest = run.plan;
    const auto lacks_its_port = [&](const TransferSpec& spec) { return !run.has_working_ports(spec); };
    std::erase_if(rest.proofs, lacks_its_port);

    run.wanted_to_load =
        options.load && !machine.must_stop() &&
        std::ranges::any_of(rest.proofs, [](const TransferSpec& spec) { return spec.path == Path::peer_memory; });
    const bool loads = run.wanted_to_load && snapshot.privileges.may_load_modules && !load_candidates(snapshot).empty();
    if (loads) {
        require_clear_preference(snapshot);
        // Beforehand, so that it persists even if the module or the transfer brings the machine down.
        machine.remember({.passed = {}, .failed = {}, .hold = true});
        run.loads = machine.load(snapshot);
    }
    for (auto batch : rest.batches()) {
        std::erase_if(batch, lacks_its_port);
        transfer(run, batch, machine);
    }
    machine.finish_transfers(snapshot);

    ProofUpdate update = proof_update(snapshot, run);
    if (loads && !update.hold) {
        update.hold = snapshot.settings.on_hold;
    }
    if (!update.empty()) {
        machine.remember(update);
    }
    const auto* load = run.successful_load();
    const auto* client = snapshot.running.client();
    if (load != nullptr && load->ours && client != nullptr && client->is_ours() && !run.proves(Path::peer_memory)) {
        run.unload = machine.unload();
    }
    return run;
}

std::string describe_interruption(const Run& run) {
    if (run.successful_load() == nullptr) {
        return "interrupted; no module was loaded";
    }
    if (run.proves(Path::peer_memory)) {
        return "interrupted; the module had been proved, and stays loaded";
    }
    if (!run.unload) {
        return "interrupted; NVIDIA's module stays loaded without a proof; to remove it: sudo rmmod nvidia_peermem";
    }
    return run.unload->succeeded() ? "interrupted; our module had not been proved, and is unloaded again"
                                   : "interrupted; our module is in use, and stays loaded without a proof; "
                                     "later, run: sudo peermem-check unload";
}

}  // namespace peermem
