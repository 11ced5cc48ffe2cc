#include "rules/health/comparable_rails.hpp"

#include <fmt/core.h>

#include "machine/host/nccl_list.hpp"

namespace peermem {
namespace {

using Ports = std::vector<RailPort>;

constexpr Nearness max_distance{Distance::unknown, SIZE_MAX};

// Includes the GPUs that this job was not given, since they also show the machine's intended layout.
std::vector<PciRoute> routes_to_gpus(const PciTree& pci) {
    const auto gpus = filtered(pci.matching(&PciFunction::is_gpu), std::not_fn(&PciFunction::is_given_to_vfio));
    return mapped(gpus, [&](const PciFunction* gpu) { return pci.route_to(gpu->address); });
}

std::map<std::string, Ports> candidates_by_kind(const Snapshot& snapshot, const std::vector<PciRoute>& gpus) {
    const NcclList allowed(snapshot.job.value("NCCL_IB_HCA"));
    const bool has_physical_function = snapshot.devices.has_physical_function();
    std::map<std::string, Ports> by_kind;
    for (const auto& port : snapshot.ports.items) {
        const auto* device = snapshot.devices.find(port.device);
        const auto* details = snapshot.devices.find(port);
        if (details == nullptr || port.state == PortState::inaccessible || port.state == PortState::unsupported ||
            !allowed.selects(port.device, port.number) || (device->is_virtual_function && has_physical_function)) {
            continue;
        }
        RailPort rail{&port, device, details, device->pci ? snapshot.devices.pci.route_to(*device->pci) : PciRoute()};
        rail.to_gpus = mapped(gpus, [&](const PciRoute& gpu) { return nearness(snapshot, gpu, rail.route); });
        by_kind[adapter_kind(rail)].push_back(std::move(rail));
    }
    return by_kind;
}

// `best` holds the shortest distance to each GPU so far.
void update_nearest(std::vector<Nearness>& best, const RailPort& rail) {
    for (size_t gpu = 0; gpu < best.size(); ++gpu) {
        best[gpu] = std::min(best[gpu], rail.to_gpus[gpu]);
    }
}

bool is_among_nearest(const RailPort& rail, const std::vector<Nearness>& best) {
    return best.empty() || !std::ranges::equal(rail.to_gpus, best, std::greater());
}

// Many cards have only their first port cabled, and each port is a PCI function of its own.
void drop_uncabled_positions(Ports& ports) {
    const auto position = [](const RailPort& rail) {
        return std::pair(rail.device->pci ? rail.device->pci->text().back() : '0', rail.port->number);
    };
    std::map<std::pair<char, uint8_t>, int> more_up_than_down;
    for (const auto& rail : ports) {
        more_up_than_down[position(rail)] += rail.is_up() ? 1 : -1;
    }
    std::erase_if(ports, [&](const RailPort& rail) { return !rail.is_up() && more_up_than_down[position(rail)] < 0; });
}

void drop_distant(Ports& ports, size_t gpus) {
    std::vector best(gpus, max_distance);
    for (const auto& rail : ports) {
        update_nearest(best, rail);
    }
    std::erase_if(ports, [&](const RailPort& rail) { return !is_among_nearest(rail, best); });
}

// A storage adapter often has the same chip as the rails, but another board id. Such a port is dropped, unless it is
// needed to complete the set of rails, as a replacement card would be.
ComparableRails without_spare_boards(const Ports& ports) {
    const auto boards = mapped(ports, [](const RailPort& rail) { return rail.device->board_id; });
    const ComparableRails all{ports};
    const RailComparison by_board =
        all.compare([board = most_common(boards)](const RailPort& rail) { return rail.device->board_id == board; });
    return {filtered(all.ports, [&](const RailPort& rail) {
        return contains(by_board.usual, &rail) || contains(by_board.odd, &rail);
    })};
}

double total_gbps(const ComparableRails& group) {
    double total = 0;
    for (const auto& rail : group.ports) {
        total += rail.is_up() ? rail.details->gbps : 0;
    }
    return total;
}

// Management ports are further from the GPUs than the rails, or together much slower.
void drop_other_networks(std::vector<ComparableRails>& groups, size_t gpus) {
    std::vector best(gpus, max_distance);
    for (const auto& group : groups) {
        for (const auto& rail : filtered(group.ports, &RailPort::is_up)) {
            update_nearest(best, rail);
        }
    }
    std::erase_if(groups, [&](const ComparableRails& group) {
        return std::ranges::none_of(group.ports,
                                    [&](const RailPort& rail) { return rail.is_up() && is_among_nearest(rail, best); });
    });
    double fastest = 0;
    for (const auto& group : groups) {
        fastest = std::max(fastest, total_gbps(group));
    }
    std::erase_if(groups, [&](const ComparableRails& group) { return 2 * total_gbps(group) < fastest; });
}

void mark_selected(ComparableRails& group, const std::vector<bool>& is_gpu_checked, const Selection& selection) {
    std::vector best(is_gpu_checked.size(), max_distance);
    for (const auto& rail : group.ports) {
        update_nearest(best, rail);
    }
    for (auto& rail : group.ports) {
        bool serves_one = is_gpu_checked.empty();
        for (size_t gpu = 0; gpu < best.size(); ++gpu) {
            serves_one = serves_one || (is_gpu_checked[gpu] && rail.to_gpus[gpu] == best[gpu]);
        }
        rail.is_selected = serves_one && selection.selects(rail.device->name);
    }
}

}  // namespace

RailComparison ComparableRails::compare(const std::function<std::optional<bool>(const RailPort&)>& is_usual) const {
    RailComparison result;
    const size_t gpus = ports.empty() ? 0 : ports[0].to_gpus.size();
    std::vector best(gpus, max_distance);
    for (const auto& rail : ports) {
        if (const auto holds = is_usual(rail); holds == true) {
            result.usual.push_back(&rail);
            update_nearest(best, rail);
        } else if (holds == false) {
            result.odd.push_back(&rail);
        }
    }
    const auto divides_evenly = [&](size_t count) {
        return gpus > 0 && count > 0 && (count % gpus == 0 || gpus % count == 0);
    };
    if (divides_evenly(result.usual.size()) && !divides_evenly(result.usual.size() + result.odd.size())) {
        std::erase_if(result.odd, [&](const RailPort* rail) {
            return std::ranges::equal(rail->to_gpus, best, std::greater_equal());
        });
    }
    return result;
}

std::string adapter_kind(const RailPort& rail) {
    const auto* function = rail.route.empty() ? nullptr : rail.route.back();
    return (function != nullptr ? fmt::format("{:04x}:{:04x}", function->vendor, function->device)
                                : rail.device->model) +
           (rail.details->is_ethernet ? " RoCE" : " InfiniBand");
}

std::vector<ComparableRails> comparable_rails(const Snapshot& snapshot, const Selection& selection) {
    const auto gpus = routes_to_gpus(snapshot.devices.pci);
    const auto known = known_gpus(snapshot);
    const auto is_gpu_checked = mapped(gpus, [&](const PciRoute& route) {
        return std::ranges::any_of(
            known, [&](const Gpu& gpu) { return gpu.address == route.back()->address && selection.selects(gpu); });
    });
    std::vector<ComparableRails> groups;
    for (auto& [kind, ports] : candidates_by_kind(snapshot, gpus)) {
        drop_uncabled_positions(ports);
        drop_distant(ports, gpus.size());
        mark_selected(groups.emplace_back(without_spare_boards(ports)), is_gpu_checked, selection);
    }
    drop_other_networks(groups, gpus.size());
    return groups;
}

RailPorts selected_rails(const std::vector<ComparableRails>& groups) {
    RailPorts selected;
    for (const auto& group : groups) {
        for (const auto& rail : group.ports) {
            if (rail.is_selected) {
                selected.push_back(&rail);
            }
        }
    }
    return selected;
}

}  // namespace peermem
