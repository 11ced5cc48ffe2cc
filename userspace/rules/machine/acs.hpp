#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The redirecting bridges on the pairs' paths, without those whose design needs ACS on.
std::vector<PciAddress> bridges_to_clear(const Snapshot& snapshot, const Pairs& pairs);

}  // namespace peermem
