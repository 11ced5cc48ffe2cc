#include "topology/rail_layout.hpp"

#include <map>
#include <set>

#include "machine/host/nccl_list.hpp"
#include "topology/adapters.hpp"

namespace peermem {
namespace {

// Includes the GPUs that this job was not given, since they also show the machine's intended layout.
std::vector<PciRoute> routes_to_main_gpus(const PciTree& pci) {
    std::vector<PciRoute> routes;
    for (const auto* gpu : pci.matching(&PciFunction::is_gpu)) {
        if (!gpu->is_given_to_vfio() && is_main_gpu(pci, gpu->address)) {
            routes.push_back(pci.route_to(gpu->address));
        }
    }
    return routes;
}

// A port's function number and port number on its card.
using Position = std::pair<char, uint8_t>;
using RatesByPosition = std::map<Position, double>;

Position position_of(const RailPort& port) {
    const RdmaDevice& device = *port.device;
    return {device.pci && !device.is_virtual_function ? device.pci->text().back() : '0', port.port->number};
}

void add_rates(RatesByPosition& rates, const std::vector<RailPort>& ports) {
    for (const auto& port : ports) {
        double& rate = rates[position_of(port)];
        rate = std::max(rate, best_rate_shown(port));
    }
}

// Many cards have a second port that is uncabled, or is in a slower network. A card needs at least one port.
std::vector<RailPort> cabled_ports(const std::vector<RailPort>& ports, const RatesByPosition& rates,
                                   bool takes_slower) {
    double best = 0;
    for (const auto& port : ports) {
        best = std::max(best, rates.at(position_of(port)));
    }
    return filtered(ports, [&](const RailPort& port) {
        const double rate = rates.at(position_of(port));
        return best == 0 || (rate > 0 && (takes_slower || !is_far_below(rate, best)));
    });
}

std::vector<RailPort> ports_for_gpus(const Adapters& adapters, bool is_gb10) {
    RatesByPosition on_any_card;
    for (const auto& adapter : adapters) {
        add_rates(on_any_card, adapter.ports);
    }
    std::vector<RailPort> ports;
    for (const auto& adapter : adapters) {
        RatesByPosition own;
        add_rates(own, adapter.ports);
        const bool stands_alone = adapter.has_optional_ports && best_rate_shown(adapter) > 0;
        std::ranges::copy(cabled_ports(adapter.ports, stands_alone ? own : on_any_card, is_gb10),
                          std::back_inserter(ports));
    }
    return ports;
}

// --nic names devices, and some have two ports.
std::vector<RailPort> ports_of_named_devices(const Adapters& adapters) {
    std::map<std::string, std::vector<RailPort>> by_device;
    for (const auto& adapter : adapters) {
        for (const auto& port : adapter.ports) {
            by_device[port.device->name].push_back(port);
        }
    }
    std::vector<RailPort> ports;
    for (const auto& [name, own] : by_device) {
        RatesByPosition rates;
        add_rates(rates, own);
        std::ranges::copy(cabled_ports(own, rates, true), std::back_inserter(ports));
    }
    return ports;
}

void add_absent_rails(RailLayout& layout, const Adapters& adapters, const std::vector<PciRoute>& gpus) {
    for (const auto& adapter : adapters) {
        if (const auto& absent = adapter.absent) {
            const auto nearest = std::ranges::min_element(adapter.to_gpus);
            layout.absent.push_back(*absent);
            if (nearest != adapter.to_gpus.end() && nearest->first <= Distance::switches) {
                layout.absent.back().gpu = gpus[static_cast<size_t>(nearest - adapter.to_gpus.begin())].back()->address;
            }
        }
    }
}

// Returns whether any are gone. If as many new rails have appeared, the cards have only been moved or renumbered.
bool add_adapters_that_are_gone(RailLayout& layout, const Snapshot& snapshot) {
    const auto gone = filtered(snapshot.history, [&](const PortHistory& it) {
        return it.was_rail && snapshot.devices.pci.find(it.function) == nullptr;
    });
    if (std::ranges::count(layout.ports, nullptr, &RailPort::history) >= std::ssize(gone)) {
        return false;
    }
    for (const auto& port : gone) {
        layout.absent.push_back(
            {.cause = AbsentRail::Cause::gone, .name = port.nic, .function = port.function, .has_worked = true});
    }
    std::erase_if(layout.ports, [](const RailPort& it) {
        return it.history != nullptr && it.history->had_link && !it.history->was_rail;
    });
    return true;
}

// Servers are also built with an adapter on every second switch, or with one or two in all.
void add_empty_slots(RailLayout& layout, const Snapshot& snapshot, const std::vector<PciRoute>& gpus) {
    constexpr size_t min_switches = 4;
    const PciTree& pci = snapshot.devices.pci;
    std::set<const PciFunction*> above_adapters;
    for (const auto& port : layout.ports) {
        above_adapters.insert(port.route.empty() ? nullptr : port.route.front());
    }
    // An adapter that is excluded, or belongs to a guest, is not missing.
    for (const auto* adapter : pci.matching(&PciFunction::is_adapter)) {
        above_adapters.insert(pci.route_to(adapter->address).front());
    }
    std::map<PciAddress, PciRoute> by_root;
    for (const auto& gpu : filtered(gpus, [](const PciRoute& it) { return it.size() > 2; })) {
        by_root.emplace(gpu.front()->address, gpu);
    }
    const auto switches = mapped(by_root, [](const auto& entry) { return entry.second; });
    const auto has_adapter = [&](const PciRoute& gpu) { return above_adapters.contains(gpu.front()); };
    const auto all = std::ssize(switches);
    const auto served = std::ranges::count_if(switches, has_adapter);
    const auto in_first_half = std::count_if(switches.begin(), switches.begin() + all / 2, has_adapter);
    if (switches.size() < min_switches || 4 * served <= all || (2 * served == all && 2 * in_first_half == served)) {
        return;
    }
    for (const auto& gpu : filtered(switches, std::not_fn(has_adapter))) {
        const PciAddress& address = gpu.back()->address;
        layout.absent.push_back({.cause = AbsentRail::Cause::empty_slot, .name = address.text(), .gpu = address});
    }
}

void mark_selected(RailLayout& layout, const Snapshot& snapshot, const Selection& selection) {
    const PciTree& pci = snapshot.devices.pci;
    const auto known = known_gpus(snapshot);
    const auto gpus = filtered(known, [&](const Gpu& gpu) { return selection.selects(gpu); });
    const bool checks_all =
        gpus.size() == known.size() && (known.empty() || known.size() >= routes_to_main_gpus(pci).size());
    for (auto& port : layout.ports) {
        port.is_selected = checks_all || !selection.nics.empty();
    }
    const auto nics = checks_all ? std::vector<Nic>()
                                 : mapped(layout.ports, [&](const RailPort& it) { return nic_of(snapshot, *it.port); });
    for (const auto& gpu : nics.empty() ? std::vector<Gpu>() : gpus) {
        const PciRoute to_gpu = pci.route_to(gpu.address);
        const auto distances = mapped(nics, [&](const Nic& nic) { return nearness(snapshot, to_gpu, nic); });
        const Nearness least = std::ranges::min(distances);
        for (size_t i = 0; i < nics.size(); ++i) {
            layout.ports[i].is_selected = layout.ports[i].is_selected || distances[i] == least;
        }
    }
    const NcclList allowed(selection.excluded_ports.empty() ? "" : snapshot.job.value("NCCL_IB_HCA"));
    for (auto& rail : layout.absent) {
        const bool has_name = !PciAddress::parse(rail.name);
        rail.is_selected = (checks_all || (rail.gpu && std::ranges::count(gpus, *rail.gpu, &Gpu::address) > 0)) &&
                           (!has_name || allowed.selects(rail.name, 1));
    }
}

}  // namespace

const RailPort* RailLayout::find(const Port& port) const {
    return find_first(
        ports, [&](const RailPort& it) { return it.port->device == port.device && it.port->number == port.number; });
}

bool is_main_gpu(const PciTree& pci, const PciAddress& gpu) {
    const auto* function = pci.find(gpu);
    return function == nullptr || function->class_code != pci_id::display_class ||
           std::ranges::none_of(pci.matching(&PciFunction::is_gpu), [&](const PciFunction* other) {
               return other->link_capable.gbps() > 2 * function->link_capable.gbps();
           });
}

RailLayout find_rails(const Snapshot& snapshot, const Selection& selection) {
    const Platform& platform = snapshot.platform;
    const auto gpus = routes_to_main_gpus(snapshot.devices.pci);
    Adapters adapters = list_adapters(snapshot, selection, gpus);
    RailLayout layout;
    if (!selection.nics.empty()) {
        layout.ports = ports_of_named_devices(adapters);
    } else if (!snapshot.devices.timed_out) {
        adapters = adapters_for_gpus(adapters, gpus.size(), platform.gb10.has_value());
        layout.ports = ports_for_gpus(adapters, platform.gb10.has_value());
        add_absent_rails(layout, adapters, gpus);
        // A virtual machine's tree need not be the real one.
        if (!add_adapters_that_are_gone(layout, snapshot) && !platform.is_container() && !platform.is_virtual &&
            !platform.gb10) {
            add_empty_slots(layout, snapshot, gpus);
        }
    }
    // The order of the snapshot's ports is the order of reports.
    std::ranges::sort(layout.ports, {}, &RailPort::port);
    mark_selected(layout, snapshot, selection);
    return layout;
}

}  // namespace peermem
