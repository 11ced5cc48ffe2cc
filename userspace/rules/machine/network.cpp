#include "rules/machine/network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "os/text.hpp"
#include "transfer/addressing.hpp"

namespace peermem {
namespace {

constexpr const char* gid_variable = "NCCL_IB_GID_INDEX";
constexpr uint16_t max_mtu = 4096;

struct RocePort {
    const Port* port;
    std::string interface;
    // Absent if the table is unknown.
    std::optional<Gid> best_gid;
    std::vector<Gid> gids;
};

std::vector<RocePort> roce_ports(const Snapshot& snapshot, const std::vector<Port>& ports) {
    std::vector<RocePort> roce;
    for (const auto& port : ports) {
        if (const auto* details = snapshot.devices.find(port); details != nullptr && details->is_ethernet) {
            const auto gids = details->gids.value_or(std::vector<Gid>());
            roce.push_back({&port, details->interface(), choose_gid(gids), gids});
        }
    }
    return roce;
}

std::string describe(const Gid& gid) {
    return fmt::format("slot {} holds {}, RoCE v{}", gid.index, gid.address.text(),
                       gid.kind == GidKind::roce_v2 ? 2 : 1);
}

Findings check_gid_index(const JobSettings& job, const RocePort& roce, const Gid& best) {
    const auto index = parse_number<unsigned>(trim(job.value(gid_variable)));
    if (!index) {
        return {};
    }
    const auto named =
        std::find_if(roce.gids.begin(), roce.gids.end(), [&](const Gid& gid) { return gid.index == index; });
    const bool empty = named == roce.gids.end();
    if (!empty && named->kind == best.kind && named->address.is_link_local() == best.address.is_link_local()) {
        return {};
    }
    return {{Id::gid_index_wrong,
             empty ? Severity::error : Severity::warning,
             roce.port->label(),
             empty ? "NCCL is told to use an empty slot of this port's GID table, so it cannot connect"
                   : "NCCL is told to use a GID that no router passes on, although the port has a better one",
             {job.describe(gid_variable), empty ? fmt::format("slot {} is empty", *index) : describe(*named),
              describe(best)},
             {{Actor::user, "let NCCL 2.21 or later choose, since slots move", fmt::format("unset {}", gid_variable)},
              {Actor::user, "or name the slot", fmt::format("export {}={}", gid_variable, best.index)}}}};
}

Findings check_gids(const JobSettings& job, const std::vector<RocePort>& ports) {
    const bool any_has_address = std::any_of(ports.begin(), ports.end(), [](const RocePort& roce) {
        return roce.best_gid && !roce.best_gid->address.is_link_local();
    });
    Findings findings;
    for (const auto& roce : ports) {
        if (!roce.best_gid) {
            continue;
        }
        if (roce.best_gid->address.is_link_local()) {
            // A fabric of one switch can work on link-local addresses alone.
            findings.push_back({Id::gid_index_wrong,
                                any_has_address ? Severity::warning : Severity::info,
                                roce.port->label(),
                                "this port's interface has no IP address, so it has only link-local GIDs",
                                {"its interface is " + roce.interface},
                                {{Actor::administrator, "give it an address, in a subnet of its own"}}});
        }
        append(findings, check_gid_index(job, roce, *roce.best_gid));
    }
    return findings;
}

Findings check_mtus(const std::vector<RocePort>& ports) {
    Findings findings;
    std::map<uint16_t, std::vector<std::string>> by_mtu;
    for (const auto& [port, interface, best, gids] : ports) {
        if (port->mtu > 0) {
            by_mtu[port->mtu].push_back(port->label());
        }
        if (port->mtu > 0 && port->mtu < max_mtu) {
            findings.push_back({Id::mtu_small,
                                Severity::warning,
                                port->label(),
                                "the RDMA MTU is below 4096, which costs rate",
                                {fmt::format("it is {}, set by the MTU of {}", port->mtu, interface)},
                                {{Actor::administrator, "allow jumbo frames on the switch and the far end, then here",
                                  fmt::format("sudo ip link set {} mtu 9000", shell_word(interface))}}});
        }
    }
    if (by_mtu.size() > 1) {
        Finding& unequal =
            findings.emplace_back(Finding{Id::mtu_mismatch, Severity::warning, "RoCE",
                                          "this machine's rails have different RDMA MTUs, so the slowest "
                                          "holds a job back"});
        for (const auto& [mtu, labels] : by_mtu) {
            unequal.evidence.push_back(fmt::format("{} on {}", mtu, join(labels, ", ")));
        }
        unequal.fix = findings[0].fix;
    }
    return findings;
}

Findings check_subnets(const Network& network, const std::vector<RocePort>& ports) {
    std::map<std::string, std::set<std::string>> members;
    std::set<std::string> unguarded;
    for (const auto& roce : ports) {
        const auto* interface = network.find(roce.interface);
        for (size_t i = 0; interface != nullptr && i < interface->addresses.size(); ++i) {
            if (const auto& entry = interface->addresses[i]; !entry.address.is_link_local()) {
                members[entry.subnet()].insert(interface->name);
                if (!interface->guards_arp && entry.address.is_ipv4()) {
                    unguarded.insert(entry.subnet());
                }
            }
        }
    }
    Findings findings;
    for (const auto& [subnet, names] : members) {
        if (names.size() > 1) {
            findings.push_back(
                {Id::subnet_shared,
                 unguarded.contains(subnet) ? Severity::warning : Severity::info,
                 join({names.begin(), names.end()}, ","),
                 unguarded.contains(subnet)
                     ? "these interfaces are in one subnet, so one answers ARP for another and connections land on "
                       "the wrong adapter"
                     : "these interfaces are in one subnet, which works only with a routing table for each",
                 {"they are in " + subnet},
                 {{Actor::administrator,
                   "give each rail a subnet of its own, or else set arp_ignore=1 and "
                   "arp_announce=2 and route by source address"}}});
        }
    }
    std::sort(findings.begin(), findings.end(),
              [](const auto& one, const auto& other) { return one.subject < other.subject; });
    return findings;
}

}  // namespace

Findings check_network(const Snapshot& snapshot, const std::vector<Port>& ports) {
    const auto roce = roce_ports(snapshot, ports);
    Findings findings = check_gids(snapshot.job, roce);
    append(findings, check_mtus(roce));
    append(findings, check_subnets(snapshot.network, roce));
    return findings;
}

}  // namespace peermem
