#pragma once

// A rail is a ready port with the GPU that is nearest to it.

#include "topology/selection.hpp"
#include "transfer/endpoint.hpp"

namespace peermem {

struct Rail {
    // Without a GPU if there is none, or it is busy.
    DeviceRef device;
    std::vector<std::string> subnets{};
    bool is_ethernet = false;
    bool in_software = false;
    bool has_gpudirect = false;
    // The GPU and the port both support it.
    bool has_dma_buf = false;
};

struct Rails {
    std::vector<Rail> rails;
    std::vector<Gpu> busy;
};

// A loopback has both ends of each in one worker.
inline constexpr size_t max_rails = max_endpoints / 2;

// Every GPU with its nearest port. If that leaves none, one port without a GPU.
Rails nearest_rails(const Snapshot& snapshot, const Selection& selection);
// Every GPU with its nearest port, and each port that is just as near with the least used GPU.
Rails rails_of(const Snapshot& snapshot, const Selection& selection);

// For each local rail, the index of a remote one.
using Partners = std::vector<std::optional<size_t>>;
enum class Sharing { allowed, never };

// By subnet. If no two share one the fabric is routed, and they go by name and then by order.
Partners match_rails(const std::vector<Rail>& local, const std::vector<Rail>& remote, Sharing sharing);

// The overrides, and where there is none, what NCCL is told on this machine.
Preferences preferences_on(const Snapshot& snapshot, Preferences overrides);

}  // namespace peermem
