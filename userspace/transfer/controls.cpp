#include "transfer/controls.hpp"

#include <algorithm>
#include <cerrno>

#include "os/ranges.hpp"
#include "transfer/plan.hpp"

namespace peermem {
namespace {

// A limit of this process, such as memlock, is no fault of the adapter.
bool may_be_the_adapters_fault(const Outcome& outcome) {
    const int error = outcome.error_number;
    const bool is_gone = error == ENODEV || error == EIO || (error == 0 && outcome.stage == Stage::connect);
    return outcome.went_wrong() || outcome.lost_its_adapter() || (!outcome.is_ok() && is_gone);
}

bool needs_control(const TransferResult& result) {
    const bool is_explained = result.lost_its_adapter() || result.where == Where::network ||
                              result.where == Where::agent || result.stage == Stage::allocate ||
                              result.stage == Stage::copy || result.has_wrong_bytes();
    return result.spec.path != Path::host && may_be_the_adapters_fault(result) && !is_explained;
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
