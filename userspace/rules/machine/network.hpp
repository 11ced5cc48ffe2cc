#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The GIDs, MTUs and subnets of the ports that a job would use.
Findings check_network(const Facts& facts);

}  // namespace peermem
