#pragma once

#include "os/deadline.hpp"
#include "rules/modules/loading.hpp"

namespace peermem {

// Loading and unloading cannot be interrupted, and an abandoned load would leave an unproved module loaded. Each
// operation therefore gets at least 30 s, even past the deadline.

// Tries each candidate, as modprobe would, until one loads.
std::vector<ModuleChange> load_client(const Snapshot& snapshot, const LoadRequest& request, const Deadline& deadline);
// The caller must have checked that the loaded client is ours. While it is in use, retries for up to `timeout`.
ModuleChange unload_our_client(const Deadline& deadline, std::chrono::seconds timeout = {});

// Whether a modprobe rule has started this process from inside load_client().
bool is_inside_a_load();

}  // namespace peermem
