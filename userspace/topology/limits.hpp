#pragma once

// The limits on the rate at one end of a transfer. A resource that transfers share has the same key in each.

#include "topology/ceiling.hpp"

namespace peermem {

// A port or a PCIe link.
struct Limit {
    std::string key;
    double gbps = 0;
    std::string name;
    // How many times each byte crosses the link in one direction.
    uint32_t crossings = 1;
};

struct EndLimits {
    // Empty for a software device, and where the port's rate is unknown.
    std::vector<Limit> links{};
    // The GPU's memory is used, and it shares no PCIe switch with the adapter.
    bool is_distant = false;
    // How often each byte is written to host memory and read from there.
    uint32_t memory_crossings = 0;
    // A bond needs one stream for each member.
    uint32_t min_streams = 1;
};

// Where one end of a transfer has its buffer.
enum class BufferPlace { gpu, pinned_host, host };

// `loopback` is where the other end has its buffer, if that is behind the same port.
EndLimits limits_at(const Snapshot& snapshot, const Pair& pair, BufferPlace place, std::optional<BufferPlace> loopback);

}  // namespace peermem
