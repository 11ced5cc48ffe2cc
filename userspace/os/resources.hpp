#pragma once

// The limits that this process runs under.

#include <cstdint>
#include <optional>

namespace peermem {

uint64_t open_files_limit();
// Up to the hard limit.
void raise_open_files_limit();
// What can be taken before the kernel kills a process: the machine's available memory, or less if a cgroup such as a
// container's limits it. Nothing if the kernel does not say.
std::optional<uint64_t> available_memory();
// How many processes have been killed for memory since boot, in any cgroup.
uint64_t out_of_memory_kills();

}  // namespace peermem
