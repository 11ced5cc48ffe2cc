#pragma once

// A rail is a ready port with the GPU that is nearest to it.

#include "protocol/endpoint.hpp"
#include "topology/selection.hpp"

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
    // Why the Data Direct function beside its GPU cannot be used, or empty.
    std::string data_direct_problem{};
    double port_gbps = 0;
};

struct Rails {
    std::vector<Rail> rails;
    std::vector<Gpu> busy;
    // Those past `max_rails`.
    std::vector<DeviceRef> surplus{};
};

inline constexpr size_t max_rails = max_endpoints;

// Both of these leave out the ports that NCCL_IB_HCA does, and have all that --nic names.

// Every GPU with its nearest port. If that leaves none, one port without a GPU.
Rails nearest_rails(const Snapshot& snapshot, const Selection& selection);
// Every GPU with its nearest port, and each port that is just as near with the least used GPU.
Rails rails_of(const Snapshot& snapshot, const Selection& selection);

// For each local rail, the index of a remote one.
using Partners = std::vector<std::optional<size_t>>;
enum class Sharing { allowed, never };

// By subnet, and what is left by name. If no two share a subnet the whole fabric is routed, and the rest go by order.
Partners match_rails(const std::vector<Rail>& local, const std::vector<Rail>& remote, Sharing sharing);
// Two rails that were matched by name beside others that share a subnet. They may be routed, or cabled to third
// machines.
bool is_a_guess(const std::vector<Rail>& local, const std::vector<Rail>& remote, size_t local_index,
                size_t remote_index);

// The overrides, and where there is none, what NCCL is told on this machine.
Preferences preferences_on(const Snapshot& snapshot, Preferences overrides);

}  // namespace peermem
