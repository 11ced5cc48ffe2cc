#pragma once

#include "machine/host/nccl_list.hpp"
#include "rules/rule.hpp"

namespace peermem {

// The ports that a job's GPU traffic would take: the nearest ones that NCCL_IB_HCA allows.
std::vector<Port> job_ports(const Snapshot& snapshot, const Pairs& pairs);
// A value of NCCL_IB_HCA that selects exactly these. If they mix InfiniBand and RoCE, which NCCL cannot connect, it
// selects the kind that has more bandwidth.
std::string hca_value(const Snapshot& snapshot, const std::vector<Port>& ports);
// The ready ports that are among the pairs.
std::vector<Port> paired_ports(const Snapshot& snapshot, const Pairs& pairs);
bool is_roce(const Snapshot& snapshot, const Port& port);
// As in "mlx5_0:1, mlx5_1:1".
std::string labels(const std::vector<Port>& ports);
std::vector<Port> ports_in(const NcclList& list, const std::vector<Port>& ports);
// The entries that match no ready port, each in quotes.
std::vector<std::string> entries_without_a_port(const Snapshot& snapshot, const NcclList& list);

}  // namespace peermem
