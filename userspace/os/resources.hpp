#pragma once

// The limits that this process runs under.

#include <sched.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "os/files.hpp"

namespace peermem {

uint64_t open_files_limit();
// Up to the hard limit.
void raise_open_files_limit();
// The memory that can be allocated without invoking the OOM killer: the machine's available memory, or less under a
// cgroup limit. Absent if the kernel does not report it.
std::optional<uint64_t> available_memory();
// The number of OOM kills since boot, in all cgroups.
uint64_t out_of_memory_kills();

class CpuSet {
public:
    static CpuSet allowed_to_this_thread();

    // Returns the subset that is in a list such as "0-7,16-23", or the whole set if that subset is empty.
    [[nodiscard]] CpuSet preferring(std::string_view list) const;
    [[nodiscard]] unsigned count() const { return static_cast<unsigned>(CPU_COUNT(&set_)); }
    // Memory that the thread touches first is then allocated on these CPUs' NUMA node.
    void confine_this_thread() const { sched_setaffinity(0, sizeof(set_), &set_); }

private:
    cpu_set_t set_{};
};

// The CPU quota of this process's cgroups, as a number of CPUs. Absent if there is no quota.
std::optional<double> cpu_quota(const fs::path& root);
// How many threads of this process can run all the time. At least one.
unsigned usable_cpus();

}  // namespace peermem
