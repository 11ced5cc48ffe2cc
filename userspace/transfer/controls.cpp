#include <algorithm>
#include <cerrno>

#include "os/ranges.hpp"
#include "transfer/execute.hpp"

namespace peermem {
namespace {

// A limit of this process, such as memlock, is no fault of the adapter.
bool may_be_the_adapters_fault(const Outcome& outcome) {
    const int error = outcome.error_number;
    const bool is_gone = error == ENODEV || error == EIO || (error == 0 && outcome.stage == Stage::connect);
    return outcome.went_wrong() || outcome.lost_its_adapter() || (!outcome.is_ok() && is_gone);
}

// A hang or a crash inside a driver call has a finding of its own. It may be our module's doing, and wedge the control
// too, so a failed control must not excuse it.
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
