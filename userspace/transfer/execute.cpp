#include "transfer/execute.hpp"

#include <algorithm>
#include <cerrno>
#include <functional>

#include "os/ranges.hpp"

namespace peermem {
namespace {

using Results = std::vector<TransferResult>;
using Specs = std::vector<TransferSpec>;

// A hang or a crash of the worker ends all of its transfers, and limits such as memlock are shared.
bool may_be_side_effect(const TransferResult& result, bool is_the_only_failure) {
    if (result.is_ok() || result.stage == Stage::verify || result.completion_status != 0 || result.lost_its_adapter() ||
        result.where == Where::network) {
        return false;
    }
    const bool hit_a_limit = result.error_number == ENOMEM || result.error_number == EPERM;
    return was_not_finished(result) || hit_a_limit || result.where == Where::agent ||
           (result.went_wrong() && !is_the_only_failure);
}

class Executor {
public:
    Executor(Execution& run, Transport& transport) : run_(run), transport_(transport) {}

    void run_batch(const Specs& batch) {
        for (const auto& specs : groups_of(batch)) {
            Results results = run_group(specs, run_.plan.load_of(specs[0]));
            repeat_controls(results, [&](const Specs& controls) { return run_group(controls, quick_proof()); });
            std::ranges::move(results, std::back_inserter(run_.transfers));
        }
    }

private:
    Results attempt(const Specs& specs, const Workload& workload) {
        Results results;
        try {
            results = transport_.transfer(specs, workload);
        } catch (const std::exception& error) {
            // An error such as a failed fork must not keep the check from unloading the module.
            for (const auto& spec : specs) {
                results.push_back({unfinished(error.what()), spec, workload.steps.at(0)});
            }
        }
        for (auto& result : results) {
            result.group = attempts_;
        }
        ++attempts_;
        return results;
    }

    // Runs the transfers concurrently. Those that may have failed because of another one are then rerun individually.
    Results run_group(const Specs& specs, const Workload& workload) {
        const Results together = attempt(specs, workload);
        const auto failures = std::ranges::count_if(together, &Outcome::went_wrong);
        Results results = together;
        const auto replace = [&](const Specs& repeated, Results again) {
            std::erase_if(results, [&](const TransferResult& it) { return contains(repeated, it.spec); });
            std::ranges::move(again, std::back_inserter(results));
        };
        // A measurement can take hours, and is valid only when run concurrently, so a quick proof finds the faulty
        // rails.
        Specs to_measure_again;
        bool has_found_the_fault = false;
        for (const auto& result : specs.size() > 1 ? together : Results()) {
            if (!may_be_side_effect(result, failures == 1) || transport_.must_stop()) {
                continue;
            }
            Results alone = attempt({result.spec}, workload.is_timed() ? quick_proof() : workload);
            const bool passes_alone = std::ranges::all_of(alone, &Outcome::is_ok);
            has_found_the_fault = has_found_the_fault || std::ranges::any_of(alone, &Outcome::went_wrong);
            if (workload.is_timed() && passes_alone) {
                to_measure_again.push_back(result.spec);
            } else {
                replace({result.spec}, std::move(alone));
            }
        }
        if ((has_found_the_fault || failures == 1) && !to_measure_again.empty() && !transport_.must_stop()) {
            replace(to_measure_again, attempt(to_measure_again, workload));
        }
        // Report a failure even if it does not repeat.
        return failures > 0 && std::ranges::none_of(results, &Outcome::went_wrong) ? together : results;
    }

    Execution& run_;
    Transport& transport_;
    size_t attempts_ = 0;
};

// The end that lacks the transfer's path, if that is all that kept it from running.
std::optional<Where> end_that_lacks(const Execution& run, const TransferSpec& spec) {
    const auto* result = find_first(run.transfers, [&](const TransferResult& other) { return other.spec == spec; });
    const bool is_lacking =
        result != nullptr && result->status == Status::unavailable && result->stage == Stage::registration;
    return is_lacking ? std::optional(result->where) : std::nullopt;
}

// NCCL and UCX choose the path at each end independently, so GPUDirect works for them on such a pair.
std::vector<TransferSpec> mixed_proofs(const Execution& run, Path local_path, Path remote_path) {
    std::vector<TransferSpec> specs;
    for (TransferSpec spec : run.plan.proofs) {
        TransferSpec other = spec;
        other.path = remote_path;
        if (spec.path == local_path && end_that_lacks(run, spec) == Where::there &&
            end_that_lacks(run, other) == Where::here && !run.has_proved_gpudirect_for(spec)) {
            spec.remote_path = remote_path;
            specs.push_back(spec);
        }
    }
    return specs;
}

// Ports that were matched by name may be cabled to other machines, which is not a fault.
void withdraw_wrong_guesses(Execution& run) {
    const auto is_wrong_guess = [&](const TransferResult& result) {
        return found_no_route(result) && contains(run.plan.guesses, result.spec);
    };
    for (const auto& result : filtered(run.transfers, is_wrong_guess)) {
        run.plan.withdraw(result.spec, "there is no route to the port of the same name: " + result.detail);
    }
    std::erase_if(run.transfers, is_wrong_guess);
}

// A limit of this process, such as memlock, is not the adapter's fault.
bool may_be_the_adapters_fault(const Outcome& outcome) {
    const int error = outcome.error_number;
    const bool is_gone = error == ENODEV || error == EIO || (error == 0 && outcome.stage == Stage::connect);
    return outcome.went_wrong() || outcome.lost_its_adapter() || (!outcome.is_ok() && is_gone);
}

// A hang or a crash inside a driver call has its own finding. Our module may have caused it and blocked the control
// too, so a failed control must not hide it.
bool needs_control(const TransferResult& result) {
    const bool is_ambiguous = result.stage == Stage::transfer || result.failed_access != FailedAccess::unknown ||
                              result.status == Status::unavailable;
    const bool is_explained =
        result.lost_its_adapter() || result.where == Where::network || result.where == Where::agent;
    return result.spec.path != Path::host && may_be_the_adapters_fault(result) && is_ambiguous && !is_explained;
}

ControlAfterwards judge(const TransferSpec& control, const std::vector<TransferResult>& results) {
    ControlAfterwards verdict = ControlAfterwards::unfinished;
    for (const auto& result : results) {
        if (result.spec == control && !result.is_ok()) {
            return may_be_the_adapters_fault(result) ? ControlAfterwards::failed : ControlAfterwards::unfinished;
        }
        verdict = result.spec == control ? ControlAfterwards::passed : verdict;
    }
    return verdict;
}

}  // namespace

void execute(Execution& run, Transport& transport, const std::function<void()>& before_proofs) {
    Executor executor(run, transport);
    executor.run_batch(run.plan.controls);
    withdraw_wrong_guesses(run);
    if (before_proofs) {
        before_proofs();
    }
    for (const auto& specs : run.plan.batches()) {
        executor.run_batch(filtered(specs, [&](const TransferSpec& spec) { return run.has_working_ports(spec); }));
    }
    Plan mixed;
    mixed.proofs = concatenated(
        {mixed_proofs(run, Path::peer_memory, Path::dma_buf), mixed_proofs(run, Path::dma_buf, Path::peer_memory)});
    for (const auto& specs : mixed.batches()) {
        run.plan.proofs.insert(run.plan.proofs.end(), specs.begin(), specs.end());
        executor.run_batch(specs);
    }
}

void repeat_controls(std::vector<TransferResult>& results, const RunControls& run) {
    std::vector<TransferSpec> controls;
    for (const auto& result : results) {
        if (needs_control(result)) {
            add_once(controls, control_for(result.spec));
        }
    }
    if (controls.empty()) {
        return;
    }
    const auto repeated = run(controls);
    for (auto& result : results) {
        if (needs_control(result)) {
            result.control_afterwards = judge(control_for(result.spec), repeated);
        }
    }
    std::ranges::copy_if(repeated, std::back_inserter(results), may_be_the_adapters_fault);
}

}  // namespace peermem
