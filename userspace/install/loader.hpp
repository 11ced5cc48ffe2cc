#pragma once

#include "os/deadline.hpp"
#include "rules/modules/loading.hpp"

namespace peermem {

// The kernel cannot be interrupted in these, and a load that we walked away from would stay unproved. So each gets
// 30 s even if the deadline is nearer.

// Tries each candidate, as modprobe would, until one loads.
std::vector<ModuleChange> load_client(const Snapshot& snapshot, const LoadRequest& request, const Deadline& deadline);
// The caller must have seen that the loaded client is ours. While it is in use, this tries again for `patience`.
ModuleChange unload_our_client(const Deadline& deadline, std::chrono::seconds timeout = {});

// Whether a modprobe rule has started this process from inside load_client().
bool is_inside_a_load();

}  // namespace peermem
