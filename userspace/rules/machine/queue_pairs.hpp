#pragma once

#include "rules/rule.hpp"

namespace peermem {

// Returns a finding if nearly all of the adapter's queue pairs were in use when the machine was read.
std::optional<Finding> queue_pairs_nearly_exhausted(const Snapshot& snapshot, const std::string& nic);

}  // namespace peermem
