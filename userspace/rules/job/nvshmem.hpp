#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The ready ports that NVSHMEM's lists allow.
std::vector<Port> nvshmem_ports(const Snapshot& snapshot, const std::vector<Port>& ports);
// NVSHMEM treats a value as true unless it starts with 0, n or f.
bool is_on_for_nvshmem(const JobSettings& job, const std::string& variable);

}  // namespace peermem
