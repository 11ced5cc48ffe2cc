#pragma once

// How near two PCI functions are, as NCCL sees it.

#include "machine/snapshot.hpp"

namespace peermem {

// Nearest first, with the names that nvidia-smi and NCCL use.
enum class Distance { one_switch, switches, host_bridge, numa_node, system, unknown };
constexpr auto names_of(Distance /*tag*/) {
    return std::array{"PIX", "PXB", "PHB", "NODE", "SYS", "unknown"};
}

// The distance, then the length of the path through the switches. A smaller value is nearer.
using Nearness = std::pair<Distance, size_t>;

size_t shared_bridges(const PciRoute& left, const PciRoute& right);
// A Broadcom PEX chip appears as nested switches. The links to the inner switches are not physical.
bool is_inner_pex_switch(const PciRoute& route, size_t index);
// Grace connects to its GPU over NVLink, so the GPU reaches an adapter without a switch, and the SMMU must stay on.
bool is_below_grace(const PciRoute& to_gpu);

// Uses NCCL's topology file if it lists both functions, and otherwise the PCI tree.
Nearness separation(const Snapshot& snapshot, const PciRoute& left, const PciRoute& right);
// Like separation(), but for ranking a GPU's adapters.
Nearness nearness(const Snapshot& snapshot, const PciRoute& to_gpu, const PciRoute& to_nic);

}  // namespace peermem
