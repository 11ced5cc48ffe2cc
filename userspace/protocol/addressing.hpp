#pragma once

// Choosing among a port's addresses.

#include <span>

#include "protocol/endpoint.hpp"

namespace peermem {

// Prefers what a job would use: RoCE v2 over v1, then IPv4, routable IPv6, link-local.
std::optional<Gid> choose_gid(std::span<const Gid> table);
// Two limited members of a partition cannot talk to each other, even on one port.
std::optional<uint16_t> choose_pkey_index(std::span<const uint16_t> table);

// Removes the addresses that the preferences exclude.
void narrow(ConnectionInfo& info, const Preferences& preferences);

bool agree_on_ece(const ConnectionInfo& first, const ConnectionInfo& second);

struct Negotiation {
    // Empty if there is one.
    std::string obstacle;
    AddressVector first{};
    AddressVector second{};
};

// The best GIDs of one kind, the smaller MTU, and a partition that both ends are full members of.
Negotiation negotiate(const ConnectionInfo& first, const ConnectionInfo& second);

}  // namespace peermem
