#pragma once

// Finds the ports that are meant to carry GPU traffic, and groups those that should be identical. docs/health.md says
// which ports are excluded, and why.

#include <algorithm>
#include <functional>
#include <map>

#include "os/ranges.hpp"
#include "topology/pairing.hpp"

namespace peermem {

// A port that the health rules expect to work. Unlike a Rail, which is a working port and the GPU that a transfer uses
// with it, a RailPort may be down. The pointers refer to the snapshot.
struct RailPort {
    const Port* port;
    const RdmaDevice* device;
    const RdmaPort* details;
    PciRoute route;
    // The distance to each GPU of the machine.
    std::vector<Nearness> to_gpus{};
    // The port is among the nearest to a GPU that is being checked, and --nic allows it.
    bool is_selected = false;

    [[nodiscard]] bool is_up() const { return port->state != PortState::down; }
};

using RailPorts = std::vector<const RailPort*>;

struct RailComparison {
    RailPorts usual;
    RailPorts odd;

    [[nodiscard]] bool has_majority() const { return usual.size() > odd.size(); }
    [[nodiscard]] RailPorts selected_odd() const { return filtered(odd, &RailPort::is_selected); }
};

// The rails that have the same adapter model and link layer.
struct ComparableRails {
    std::vector<RailPort> ports;

    // Splits the ports by `is_usual`, which returns nullopt to skip a port. An odd port is dropped if the usual ones
    // form a full set without it, since it is then probably a storage adapter of the same model.
    [[nodiscard]] RailComparison compare(const std::function<std::optional<bool>(const RailPort&)>& is_usual) const;
};

std::vector<ComparableRails> comparable_rails(const Snapshot& snapshot, const Selection& selection);
RailPorts selected_rails(const std::vector<ComparableRails>& groups);
// The adapter's model and link layer, in a form that can be compared between nodes.
std::string adapter_kind(const RailPort& rail);

// Nominal link rates differ by factors of two, so none falls near this threshold.
constexpr bool is_far_below(double rate, double usual) {
    return rate > 0 && rate < 0.75 * usual;
}

// The highest rate that at least half of the values reach. Zero means unknown, and is ignored.
inline double usual_rate(std::vector<double> rates) {
    std::erase(rates, 0);
    const auto middle = rates.begin() + static_cast<ptrdiff_t>(rates.size() / 2);
    std::ranges::nth_element(rates, middle);
    return rates.empty() ? 0 : *middle;
}

// A tie goes to the greatest value, since a later version is more likely the intended one.
template <class Value>
Value most_common(const std::vector<Value>& values) {
    std::map<Value, size_t> counts;
    std::pair<size_t, Value> best{};
    for (const auto& value : values) {
        best = std::max(best, std::pair(++counts[value], value));
    }
    return best.second;
}

}  // namespace peermem
