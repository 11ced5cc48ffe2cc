#pragma once

// A node whose rails are all alike can still be worse than the other nodes.

#include "cluster/members.hpp"

namespace peermem {

std::vector<RailProfile> rail_profiles(const Snapshot& snapshot, const Selection& selection);
// For each member, its rails with a slower port, a lower PCIe ceiling or other firmware than their peers elsewhere.
std::vector<Findings> compare_rails(const std::vector<Member>& members);

}  // namespace peermem
