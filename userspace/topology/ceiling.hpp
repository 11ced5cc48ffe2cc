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

}  // namespace peermem
