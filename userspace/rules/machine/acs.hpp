#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The bridges that redirect traffic on the pairs' paths, except those where ACS must stay enabled.
std::vector<PciAddress> bridges_to_clear(const Snapshot& snapshot, const Pairs& pairs);

}  // namespace peermem
