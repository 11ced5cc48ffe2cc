#include "report/topology_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "os/text.hpp"
#include "topology/ceiling.hpp"

namespace peermem {
namespace {

std::string role_of(const PciFunction& function) {
    if (function.is_gpu()) {
        return "GPU";
    }
    if (function.is_data_direct()) {
        return "Data Direct";
    }
    constexpr std::array bridges{"bridge", "bridge", "root port", "switch", "port", "bridge"};
    return function.class_code == pci_id::bridge_class ? bridges.at(static_cast<size_t>(function.kind)) : "adapter";
}

std::string acs_of(const PciFunction& function) {
    if (function.class_code != pci_id::bridge_class || function.kind == PortKind::upstream) {
        return function.ats_enabled ? "ATS on" : "";
    }
    if (function.acs != AcsState::present) {
        return function.acs == AcsState::absent ? "no ACS" : "ACS unreadable";
    }
    // Whether it matters depends on the path, which is for the findings to say.
    return function.redirects() ? "ACS on" : "ACS off";
}

std::string link_of(const Platform& platform, const Hop& hop) {
    if (platform.gb10 && hop.device->is_gpu()) {
        return "NVLink-C2C";
    }
    if (!hop.now.known()) {
        return "";
    }
    if (hop.under_load() != hop.now && hop.under_load() == hop.best) {
        return hop.best.text() + fmt::format(" (idle at Gen{})", hop.now.generation);
    }
    return hop.now.text() + (hop.best.known() && hop.best != hop.now ? " of " + hop.best.text() : "");
}

class TreeDrawing {
public:
    TreeDrawing(const Snapshot& snapshot, const Findings& findings) {
        const PciTree& pci = snapshot.devices.pci;
        for (const auto& device : snapshot.devices.rdma) {
            if (device.pci) {
                notes_[*device.pci].push_back(device.name);
            }
        }
        for (const auto& function : pci.functions()) {
            if (function.is_gpu() || function.is_adapter() || function.is_data_direct() ||
                notes_.contains(function.address)) {
                add_route(snapshot.platform, pci.route_to(function.address));
            }
            if (function.is_adapter() && !function.iommu_domain.empty()) {
                notes_[function.address].push_back("IOMMU " + function.iommu_domain);
            }
            if (function.is_gpu() && function.bar1_bytes > 0) {
                notes_[function.address].push_back("BAR1 " + size_text(function.bar1_bytes));
            }
        }
        for (const auto& finding : findings) {
            if (const auto address = PciAddress::parse(finding.subject);
                address && finding.severity != Severity::info) {
                notes_[*address].push_back(fmt::format("<== {}", name_of(finding.id)));
            }
        }
    }

    std::string text() {
        for (const auto& [bus, tops] : roots_) {
            const auto numa = (*tops.begin())->numa_node;
            rows_.push_back({"pci" + bus, numa ? fmt::format("NUMA {}", *numa) : ""});
            draw(tops, "");
        }
        return aligned(rows_);
    }

private:
    // A PciTree holds its functions in order of address, so their pointers sort the same way.
    using Level = std::set<const PciFunction*>;

    void add_route(const Platform& platform, const PciRoute& route) {
        roots_[route[0]->address.bus()].insert(route[0]);
        for (size_t i = 1; i < route.size(); ++i) {
            children_[route[i - 1]].insert(route[i]);
        }
        for (const auto& hop : hops_along(platform, route)) {
            links_[hop.device] = link_of(platform, hop);
        }
    }

    void draw(const Level& level, const std::string& indent) {
        for (const auto* function : level) {
            const bool last = function == *level.rbegin();
            auto notes = notes_[function->address];
            notes.insert(notes.begin(), acs_of(*function));
            std::erase(notes, "");
            rows_.push_back({indent + (last ? "`- " : "|- ") + function->address.text(), role_of(*function),
                             links_[function], join(notes, "  ")});
            draw(children_[function], indent + (last ? "   " : "|  "));
        }
    }

    std::map<std::string, Level> roots_;
    std::map<const PciFunction*, Level> children_;
    std::map<const PciFunction*, std::string> links_;
    std::map<PciAddress, std::vector<std::string>> notes_;
    Table rows_;
};

}  // namespace

std::string pci_tree_text(const Snapshot& snapshot, const Findings& findings) {
    return TreeDrawing(snapshot, findings).text();
}

std::string acs_between(const Pair& pair) {
    const PciRoute bridges = pair.bridges_between();
    if (std::any_of(bridges.begin(), bridges.end(), [](const auto* bridge) { return bridge->redirects(); })) {
        return "redirects";
    }
    if (std::any_of(bridges.begin(), bridges.end(),
                    [](const auto* bridge) { return bridge->acs == AcsState::unreadable; })) {
        return "unreadable";
    }
    return bridges.empty() ? "-" : "off";
}

std::string pairs_text(const Snapshot& snapshot, const CheckOptions& options) {
    Table table{{"GPU", "Adapter", "Distance", "ACS", "Expect", "Limited by"}};
    double fastest_port = 0;
    for (const auto& pair : pair_devices(snapshot, options)) {
        if (pair.chosen || snapshot.platform.gb10) {
            fastest_port = std::max(fastest_port, port_payload_gbps(pair.nic));
            const Ceiling ceiling = ceiling_of(snapshot.platform, pair);
            table.push_back(
                {pair.gpu.address.text(), pair.nic.label(),
                 snapshot.platform.gb10 ? "-" : std::string(name_of(pair.distance)), acs_between(pair),
                 ceiling.gbps > 0 ? fmt::format("{:.0f} Gb/s", ceiling.gbps) : "-",
                 ceiling.limited_by + (ceiling.gbps > 0 && pair.nic.port_gbps == 0 ? "; port unknown" : "")});
        }
    }
    if (snapshot.platform.gb10 && table.size() > 2 && fastest_port > 0) {
        table.push_back(
            {"", "both halves", "", "", fmt::format("{:.0f} Gb/s", fastest_port), "the port that they share"});
    }
    return table.size() > 1 ? aligned(table) : "";
}

}  // namespace peermem
