// Tells the GPUs' adapters from management and storage adapters. Places and models decide. What the links have shown
// decides only between adapters that these cannot tell apart.

#include <functional>
#include <map>
#include <numeric>

#include "topology/adapters.hpp"

namespace peermem {
namespace {

// The adapters that are nearest to the same GPUs.
struct Place {
    std::vector<size_t> gpus;
    Adapters adapters;
};

using Places = std::vector<Place>;
using Test = std::function<bool(const Adapter&)>;

// A machine with fewer GPUs than this often has adapters and ports to spare.
constexpr size_t gpus_of_a_server = 4;

Adapters adapters_of(const Places& places) {
    Adapters all;
    for (const auto& place : places) {
        all.insert(all.end(), place.adapters.begin(), place.adapters.end());
    }
    return all;
}

// The adapters of one model and link layer.
struct Kind {
    double pcie_gbps = 0;
    size_t without_pcie_rate = 0;
    double best_port_gbps = 0;
    bool is_ethernet = false;

    [[nodiscard]] double capacity() const {
        constexpr double typical_gbps = 100;
        return pcie_gbps +
               static_cast<double>(without_pcie_rate) * (best_port_gbps > 0 ? best_port_gbps : typical_gbps);
    }
    [[nodiscard]] auto rank() const { return std::tuple(capacity(), best_port_gbps > 0, !is_ethernet, best_port_gbps); }
};

using Kinds = std::map<std::string, Kind>;

Kinds kinds_of(const Adapters& adapters) {
    Kinds kinds;
    for (const auto& adapter : adapters) {
        Kind& kind = kinds[adapter.kind];
        const Link link = adapter.route.empty() ? Link() : adapter.route.back()->link_capable;
        kind.pcie_gbps += link.known() ? link.gbps() : 0;
        kind.without_pcie_rate += link.known() ? 0U : 1U;
        kind.best_port_gbps = std::max(kind.best_port_gbps, best_rate_shown(adapter));
        kind.is_ethernet = adapter.is_ethernet;
    }
    return kinds;
}

Kind best_of(const Kinds& kinds) {
    return kinds.empty() ? Kind()
                         : std::ranges::max_element(kinds, {}, [](const auto& it) { return it.second.rank(); })->second;
}

// For each adapter, the GPUs among `gpus` that have no nearer one.
std::vector<std::vector<size_t>> gpus_served(const Adapters& adapters, const std::vector<size_t>& gpus) {
    std::vector<std::vector<size_t>> served(adapters.size());
    for (const size_t gpu : adapters.empty() ? std::vector<size_t>() : gpus) {
        const auto distances = mapped(adapters, [&](const Adapter& it) { return it.to_gpus[gpu]; });
        const Nearness least = std::ranges::min(distances);
        for (size_t i = 0; i < adapters.size(); ++i) {
            if (distances[i] == least) {
                served[i].push_back(gpu);
            }
        }
    }
    return served;
}

Places places_on_switches(const Adapters& adapters, const std::vector<size_t>& gpus) {
    std::map<std::vector<size_t>, Adapters> by_gpus;
    auto served = gpus_served(adapters, gpus);
    for (size_t i = 0; i < adapters.size(); ++i) {
        std::erase_if(served[i], [&](size_t gpu) { return adapters[i].to_gpus[gpu].first > Distance::switches; });
        if (!served[i].empty()) {
            by_gpus[served[i]].push_back(adapters[i]);
        }
    }
    return mapped(by_gpus, [](const auto& entry) { return Place{entry.first, entry.second}; });
}

size_t lower_median(std::vector<size_t> counts) {
    std::ranges::sort(counts);
    return counts.empty() ? 0 : counts[(counts.size() - 1) / 2];
}

// Where the usual adapters are too few, the others stay, since one of them may be a replacement.
void keep_usual(Place& place, const Test& is_usual, size_t needed) {
    if (Adapters usual = filtered(place.adapters, is_usual); usual.size() >= std::max<size_t>(needed, 1)) {
        place.adapters = std::move(usual);
    }
}

// A value is usual if it is more than half as frequent as the most frequent one. An unknown value is usual.
Test has_usual(const Adapters& adapters, const std::function<std::string(const Adapter&)>& trait) {
    std::map<std::string, size_t> counts;
    size_t most = 0;
    for (const auto& adapter : adapters) {
        most = trait(adapter).empty() ? most : std::max(most, ++counts[trait(adapter)]);
    }
    return [=](const Adapter& it) { return trait(it).empty() || 2 * counts.at(trait(it)) > most; };
}

// The device numbers of the switch ports above the adapter, which repeat from one switch of a server to the next.
std::string slot_of(const Adapter& adapter) {
    std::string slot;
    for (size_t i = 1; i + 1 < adapter.route.size(); ++i) {
        slot += adapter.route[i]->address.text().substr(adapter.route[i]->address.bus().size());
    }
    return slot;
}

void drop_other_kinds(Places& places) {
    const Kinds kinds = kinds_of(adapters_of(places));
    const Kind best = best_of(kinds);
    const Test is_usual = [&](const Adapter& it) {
        return it.is_ethernet == best.is_ethernet && 2 * kinds.at(it.kind).capacity() > best.capacity();
    };
    const size_t needed =
        lower_median(mapped(places, [&](const Place& it) { return filtered(it.adapters, is_usual).size(); }));
    for (auto& place : places) {
        keep_usual(place, is_usual, needed);
    }
}

// A storage adapter can have the rails' chip. It is then one more than most switches have, on another board or slot.
void drop_additional_adapters(Places& places) {
    const size_t needed = lower_median(mapped(places, [](const Place& it) { return it.adapters.size(); }));
    const Adapters all = adapters_of(places);
    for (const Test& is_usual : {has_usual(all, &Adapter::board_id), has_usual(all, slot_of)}) {
        for (auto& place : places) {
            if (place.adapters.size() > place.gpus.size()) {
                keep_usual(place, is_usual, places.size() > 1 ? needed : place.gpus.size());
            }
        }
    }
}

// With a few more adapters than GPUs, those that have never had a link, or only a slow one, are spare.
void drop_spare_adapters(Place& place) {
    const size_t count = place.adapters.size();
    const size_t gpus = place.gpus.size();
    // A listing does not show the GPUs.
    const bool has_spares = gpus == 0 ? count <= 2 : count > gpus && (gpus < gpus_of_a_server || 2 * count < 3 * gpus);
    if (has_spares) {
        const double best = best_of(kinds_of(place.adapters)).best_port_gbps;
        keep_usual(
            place, [&](const Adapter& it) { return !is_far_below(best_rate_shown(it), best); }, gpus);
        keep_usual(
            place, [](const Adapter& it) { return best_rate_shown(it) > 0 || (it.absent && it.absent->has_worked); },
            gpus);
    }
}

// Chooses among adapters that share no switch with these GPUs, as in a virtual machine or below Grace.
Adapters choose_without_switches(const Adapters& adapters, const std::vector<size_t>& gpus) {
    const Kinds kinds = kinds_of(adapters);
    const auto best = best_of(kinds).rank();
    Place place{gpus, filtered(adapters, [&](const Adapter& it) { return kinds.at(it.kind).rank() == best; })};
    const auto fits_the_gpus = [&](size_t count) {
        return !gpus.empty() && count > 0 && (count % gpus.size() == 0 || gpus.size() % count == 0);
    };
    const Adapters of_one_board = filtered(place.adapters, has_usual(place.adapters, &Adapter::board_id));
    if (!fits_the_gpus(place.adapters.size()) && fits_the_gpus(of_one_board.size())) {
        place.adapters = of_one_board;
    }
    drop_spare_adapters(place);
    const auto served = gpus_served(place.adapters, gpus);
    Adapters nearest;
    for (size_t i = 0; i < served.size(); ++i) {
        if (gpus.empty() || !served[i].empty()) {
            nearest.push_back(place.adapters[i]);
            nearest.back().has_optional_ports = !gpus.empty() && gpus.size() < gpus_of_a_server;
        }
    }
    return nearest;
}

}  // namespace

Adapters adapters_for_gpus(const Adapters& adapters, size_t gpus, bool is_gb10) {
    // Each of a GB10's two PCIe links carries half of every port, so it needs both.
    if (is_gb10) {
        const Adapters on_the_bus = filtered(adapters, [](const Adapter& it) { return !it.route.empty(); });
        return on_the_bus.empty() ? adapters : on_the_bus;
    }
    std::vector<size_t> all_gpus(gpus);
    std::iota(all_gpus.begin(), all_gpus.end(), 0);
    Places places = places_on_switches(adapters, all_gpus);
    // A slow management adapter can happen to be on a GPU's switch.
    if (4 * best_of(kinds_of(adapters_of(places))).capacity() < best_of(kinds_of(adapters)).capacity() ||
        places.empty()) {
        return choose_without_switches(adapters, all_gpus);
    }
    drop_other_kinds(places);
    drop_additional_adapters(places);
    Adapters chosen = adapters_of(places);

    // The GPUs of a socket that has no such adapter use one of the same kind on their own socket, if there is one.
    const auto far_gpus = filtered(all_gpus, [&](size_t gpu) {
        return std::ranges::all_of(chosen,
                                   [&](const Adapter& it) { return it.to_gpus[gpu].first == Distance::system; });
    });
    const Kinds kinds = kinds_of(chosen);
    const auto is_on_their_socket = [&](const Adapter& it) {
        return kinds.contains(it.kind) &&
               std::ranges::any_of(far_gpus, [&](size_t gpu) { return it.to_gpus[gpu].first < Distance::system; });
    };
    return concatenated({chosen, choose_without_switches(filtered(adapters, is_on_their_socket), far_gpus)});
}

}  // namespace peermem
