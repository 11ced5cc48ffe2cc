#pragma once

// Choosing among a port's addresses.

#include <span>

#include "transfer/endpoint.hpp"

namespace peermem {

// Prefers what a job would use: RoCE v2 over v1, then IPv4, routable IPv6, link-local.
std::optional<Gid> choose_gid(std::span<const Gid> table);
// Two limited members of a partition cannot talk to each other, even on one port.
std::optional<uint16_t> choose_pkey_index(std::span<const uint16_t> table);

// Takes out of a card all that the preferences rule out.
void narrow(Card& card, const Preferences& preferences);

struct Agreement {
    // Empty if there is one.
    std::string obstacle;
    Route first{};
    Route second{};
};

// The best GIDs of one kind, the smaller MTU, and a partition that both ends are full members of.
Agreement agree(const Card& first, const Card& second);

}  // namespace peermem
