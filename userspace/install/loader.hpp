#pragma once

#include "os/deadline.hpp"
#include "rules/loading.hpp"

namespace peermem {

// Tries each candidate, as modprobe would, until one loads.
std::vector<ModuleChange> load_client(const Snapshot& snapshot, const LoadRequest& request, const Deadline& deadline);
// The caller must have seen that the loaded client is ours.
ModuleChange unload_our_client(const Deadline& deadline);

}  // namespace peermem
