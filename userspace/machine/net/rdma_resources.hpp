#pragma once

// The kernel's counts of each RDMA device's queue pairs, as `rdma resource` shows them. Reading them needs no
// privilege and sends no command to an adapter's firmware.

#include <cstdint>
#include <map>
#include <string>

namespace peermem {

// Keyed by the device's name.
using QueuePairCounts = std::map<std::string, uint64_t>;

// Adds the counts in one datagram of the kernel's answer. Returns false if no more datagrams follow.
bool add_queue_pair_counts(std::string_view datagram, QueuePairCounts& counts);
// Lacks the devices for which the kernel did not answer within a second.
QueuePairCounts read_queue_pair_counts();

}  // namespace peermem
