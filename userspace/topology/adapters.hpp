#pragma once

// Groups a machine's ports into adapters, and decides which of those are meant for the GPUs.

#include "topology/pairing.hpp"
#include "topology/rail_layout.hpp"

namespace peermem {

// The ports of one card that have one link layer.
struct Adapter {
    std::string kind;
    bool is_ethernet = false;
    std::string board_id;
    // Empty for a software device, and in a listing.
    PciRoute route;
    std::vector<RailPort> ports{};
    // Set if there is no port.
    std::optional<AbsentRail> absent{};
    // The distance to each main GPU.
    std::vector<Nearness> to_gpus{};
    // A small machine often has more ports than it needs, so a port of this adapter counts only if it is cabled.
    bool has_optional_ports = false;
};

using Adapters = std::vector<Adapter>;

// The selected adapters that speak InfiniBand or RoCE, without the virtual functions of those.
Adapters list_adapters(const Snapshot& snapshot, const Selection& selection, const std::vector<PciRoute>& gpus);

// The rate of the port's link now or at any earlier check, whichever is higher. Zero if it has never had a link.
double best_rate_shown(const RailPort& port);
double best_rate_shown(const Adapter& adapter);

// Drops the management and storage adapters.
Adapters adapters_for_gpus(const Adapters& adapters, size_t gpus, bool is_gb10);

}  // namespace peermem
