#pragma once

#include "findings/finding.hpp"

namespace peermem {

// The fault that is implied if a failing job passes with only this NCCL variable changed, or nullopt if none is known.
// An empty value means that the variable was unset.
std::optional<Finding> fault_implied_by_workaround(std::string_view variable, std::string_view value);

}  // namespace peermem
