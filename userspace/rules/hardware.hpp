#pragma once

#include "rules/finding.hpp"
#include "rules/plan.hpp"

namespace peermem {

// What stands in the way of any transfer, before modules matter.
Findings judge_hardware(const Snapshot& snapshot, const CheckOptions& options, const Plan& plan);

Finding gb10_has_no_gpudirect(const std::string& subject);

}  // namespace peermem
