#pragma once

// The host resources that a job needs besides devices. An absent value could not be read.

#include <cstdint>

#include "os/files.hpp"

namespace peermem {

struct HostState {
    std::optional<uint64_t> uptime_seconds;
    // Also absent if /dev/shm has the kernel's default size, which is half of the memory.
    std::optional<uint64_t> shm_bytes;
    // The hard limit.
    std::optional<uint64_t> open_files_limit;
    std::optional<uint64_t> cma_total_bytes;
    std::optional<uint64_t> cma_free_bytes;
    // The GPU driver lets any user map an adapter's doorbell into a GPU.
    std::optional<bool> peer_mapping_override;
    bool has_gdrcopy_device = false;
};

HostState read_host_state(const fs::path& root);

}  // namespace peermem
