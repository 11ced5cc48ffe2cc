#pragma once

// The ports that are meant to carry the GPUs' traffic, whether they work or not, in groups that should be alike.
// docs/health.md says what is left out, and why.

#include <algorithm>
#include <functional>
#include <map>

#include "os/ranges.hpp"
#include "topology/pairing.hpp"

namespace peermem {

// Points into the snapshot.
struct RailPort {
    const Port* port;
    const RdmaDevice* device;
    const RdmaPort* details;
    PciRoute route;
    // To each GPU of the machine.
    std::vector<Nearness> to_gpus{};
    // It is among the nearest to a GPU that is being checked, and --nic allows it.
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

// One model of adapter, on one link layer.
struct ComparableRails {
    std::vector<RailPort> ports;

    // `is_usual` gives nothing for a port of which that is unknown. An odd port is dropped if the usual ones are a
    // full set without it, as with a storage adapter of the same model.
    [[nodiscard]] RailComparison compare(const std::function<std::optional<bool>(const RailPort&)>& is_usual) const;
};

std::vector<ComparableRails> comparable_rails(const Snapshot& snapshot, const Selection& selection);
RailPorts selected_rails(const std::vector<ComparableRails>& groups);
// What like adapters have in common, on any node.
std::string adapter_kind(const RailPort& rail);

// Rates come in steps of a half, and measurements play no part, so there is a wide gap around this bar.
constexpr bool is_far_below(double rate, double usual) {
    return rate > 0 && rate < 0.75 * usual;
}

// The highest that at least half of them reach. Zero stands for unknown, and is left out.
inline double usual_rate(std::vector<double> rates) {
    std::erase(rates, 0);
    const auto middle = rates.begin() + static_cast<ptrdiff_t>(rates.size() / 2);
    std::ranges::nth_element(rates, middle);
    return rates.empty() ? 0 : *middle;
}

// Of equally common values the greatest, since a later version is more likely the intended one.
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
