#pragma once

// Choosing among a port's addresses.

#include <span>

#include "machine/rdma_devices.hpp"

namespace peermem {

// Prefers what a job would use: RoCE v2 over v1, then IPv4, routable IPv6, link-local.
std::optional<Gid> choose_gid(std::span<const Gid> table);
// Two limited members of a partition cannot talk to each other, even on one port.
std::optional<uint16_t> choose_pkey_index(std::span<const uint16_t> table);

}  // namespace peermem
