#pragma once

// The limits that this process runs under.

#include <cstdint>
#include <optional>

namespace peermem {

uint64_t open_files_limit();
// Up to the hard limit.
void raise_open_files_limit();
// The memory that can be allocated without invoking the OOM killer: the machine's available memory, or less under a
// cgroup limit. Absent if the kernel does not report it.
std::optional<uint64_t> available_memory();
// The number of OOM kills since boot, in all cgroups.
uint64_t out_of_memory_kills();

}  // namespace peermem
