#pragma once

// Properties of the GB10 (DGX Spark), shared by the live check and `explain`.

#include "topology/ceiling.hpp"

namespace peermem::gb10 {

// Each of the two ports appears as one function on each of two PCIe links. We call such a function a half.
inline constexpr size_t adapter_functions = 4;
inline constexpr Link adapter_link{5, 4};
inline constexpr double port_gbps = 200;

// The halves of one port have the same function number.
inline char physical_port_of(const PciAddress& function) {
    return function.text().back();
}

// Every GB10 probes its adapter at boot, and again for about 20 s. A later probe means that a cable was plugged in.
constexpr bool is_late_probe(double seconds_since_boot) {
    return seconds_since_boot >= 120;
}

// After a late probe the adapter sends at about 13 Gb/s.
constexpr bool is_capped_rate(double gbps) {
    return gbps >= 10 && gbps <= 16;
}

inline double half_ceiling_gbps() {
    return link_payload_gbps(adapter_link);
}

inline double port_ceiling_gbps() {
    return wire_payload_gbps(port_gbps, max_rdma_mtu, true);
}

}  // namespace peermem::gb10
