#pragma once

#include "rules/options.hpp"

namespace peermem {

// The GIDs, MTUs and subnets of the ports that a job would use.
Findings check_network(const Snapshot& snapshot, const std::vector<Port>& ports);

}  // namespace peermem
