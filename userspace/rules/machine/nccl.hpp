#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The ports that a job's GPU traffic would take: the nearest ones that NCCL_IB_HCA allows.
std::vector<Port> job_ports(const Snapshot& snapshot, const Pairs& pairs);
// A value of NCCL_IB_HCA that selects exactly these.
std::string hca_value(const Snapshot& snapshot, const std::vector<Port>& ports);
// The ready ports that are among the pairs.
std::vector<Port> paired_ports(const Snapshot& snapshot, const Pairs& pairs);

// NCCL's variables against the machine's real interfaces.
Findings check_nccl_settings(const Facts& facts);

}  // namespace peermem
