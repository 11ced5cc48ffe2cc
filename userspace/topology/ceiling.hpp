#pragma once

// The links on a route, and the rate that they and the port allow.

#include "topology/pairing.hpp"

namespace peermem {

// One PCIe link.
struct Hop {
    // The port above the link. Null on a root bus, and in a virtual machine, whose ports are emulated.
    const PciFunction* port = nullptr;
    const PciFunction* device = nullptr;
    Link now;
    // What both ends are capable of.
    Link best;

    // An idle GPU lowers its link's speed, and raises it again under load.
    [[nodiscard]] Link under_load() const;
    [[nodiscard]] double payload_gbps() const;
};

// The links into route[first] and below.
std::vector<Hop> hops_along(const Platform& platform, const PciRoute& route, size_t first = 0);
std::vector<Hop> hops_between(const Platform& platform, const Pair& pair);

struct Ceiling {
    // The payload rate in one direction. Zero if unknown.
    double gbps = 0;
    std::string limited_by;
    // The device below the limiting PCIe link. Null if the network port is the limit.
    const PciFunction* narrowest = nullptr;
};

inline constexpr uint16_t max_rdma_mtu = 4096;

// The payload rate after protocol overhead. `max_payload` is zero if unknown.
double link_payload_gbps(Link link, uint16_t max_payload = 0);
double wire_payload_gbps(double gbps, uint16_t mtu, bool is_ethernet);
double port_payload_gbps(const Nic& nic);
Ceiling ceiling_of(const Platform& platform, const Pair& pair);

// The limits on the rate at one end of a transfer. A resource that transfers share has the same key in each.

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
