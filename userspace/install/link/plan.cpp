#include "install/link/plan.hpp"

#include <arpa/inet.h>

#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using Cable = std::array<const LinkPort*, 2>;

bool share_subnet(const Cable& cable) {
    return std::ranges::find_first_of(cable[0]->subnets, cable[1]->subnets) != cable[0]->subnets.end();
}

bool hear_each_other(const std::array<LinkSurvey, 2>& surveys, const Cable& cable, bool directly) {
    const auto hears = [&](size_t end) {
        return std::ranges::any_of(surveys.at(end).arrivals, [&](const Arrival& it) {
            return it.interface == cable.at(end)->interface && it.remote_interface == cable.at(1 - end)->interface &&
                   (it.is_direct || !directly);
        });
    };
    return hears(0) && hears(1);
}

// Both halves of a GB10's port hear both of the other's. Ports that share a subnet are a pair already. The rest go
// by name, and then by order, which keeps the halves on like PCIe links when port 0 is cabled to port 1.
std::vector<Cable> pair_ports(const std::array<LinkSurvey, 2>& surveys, bool directly) {
    std::vector<Cable> candidates;
    for (const auto& local : surveys[0].ports) {
        for (const auto& remote : surveys[1].ports) {
            if (hear_each_other(surveys, {&local, &remote}, directly)) {
                candidates.push_back({&local, &remote});
            }
        }
    }
    std::ranges::sort(candidates, {}, [](const Cable& it) {
        const bool are_alike = it[0]->reason_to_leave.empty() == it[1]->reason_to_leave.empty();
        return std::tuple(!share_subnet(it), !are_alike, it[0]->interface != it[1]->interface, it[0]->interface,
                          it[1]->interface);
    });
    std::vector<Cable> cables;
    for (const auto& candidate : candidates) {
        if (std::ranges::none_of(cables,
                                 [&](const Cable& it) { return it[0] == candidate[0] || it[1] == candidate[1]; })) {
            cables.push_back(candidate);
        }
    }
    return cables;
}

bool overlap(const InterfaceAddress& one, const InterfaceAddress& other) {
    const uint8_t prefix = std::min(one.prefix, other.prefix);
    return InterfaceAddress{one.address, prefix}.subnet() == InterfaceAddress{other.address, prefix}.subnet();
}

// NVIDIA's guide for two Sparks also starts at 192.168.100.0.
InterfaceAddress take_free_subnet(std::vector<InterfaceAddress>& taken) {
    constexpr uint32_t starts[]{0xc0a86400, 0xac1f6400, 0x0afe6400};
    constexpr uint32_t subnets_of_each = 155;
    for (const uint32_t start : starts) {
        for (uint32_t index = 0; index < subnets_of_each; ++index) {
            const InterfaceAddress subnet{IpAddress::from_ipv4(htonl(start + (index << 8))),
                                          IpAddress::bits_before_ipv4 + link_prefix};
            if (std::ranges::none_of(taken, [&](const InterfaceAddress& it) { return overlap(it, subnet); })) {
                return taken.emplace_back(subnet);
            }
        }
    }
    throw Error(ExitCode::unproven, "the two machines' routes cover every private subnet that could be chosen",
                "nothing was changed; give the ports addresses by hand");
}

// The settings hold for every job of a machine, so they are written only if the link is all the RDMA that it has.
void plan_nccl(LinkPlan& plan, const std::array<LinkSurvey, 2>& surveys) {
    for (size_t end = 0; end < surveys.size(); ++end) {
        const auto is_elsewhere = [&](const LinkPort& it) {
            return it.has_carrier && !contains(plan.ends.at(end).nics, it.nic);
        };
        if (surveys.at(end).has_infiniband || std::ranges::any_of(surveys.at(end).ports, is_elsewhere)) {
            plan.ends.at(end).notes.emplace_back("NCCL gets no settings, because it has other RDMA links too");
            return;
        }
    }
    for (const std::string name : {"NCCL_IB_HCA", "NCCL_SOCKET_IFNAME"}) {
        const auto sets_it = [&](const LinkSurvey& it) { return contains(it.nccl_variables, name); };
        for (size_t end = 0; end < surveys.size(); ++end) {
            auto& [setting, nics, notes] = plan.ends.at(end);
            if (sets_it(surveys.at(end))) {
                notes.push_back(name + " is left alone on both machines, because /etc/nccl.conf sets it");
            } else if (!sets_it(surveys.at(1 - end))) {
                setting.nccl[name] = "=" + (name == "NCCL_IB_HCA" ? join(nics, ",") : setting.ports.at(0).interface);
            }
        }
    }
}

}  // namespace

LinkPlan plan_link(const std::array<LinkSurvey, 2>& surveys) {
    LinkPlan plan;
    auto cables = pair_ports(surveys, true);
    if (cables.empty()) {
        cables = pair_ports(surveys, false);
        plan.is_behind_a_switch = !cables.empty();
    }
    plan.is_connected = !cables.empty();
    auto taken = concatenated({surveys[0].routes, surveys[1].routes});
    // A VPN covers everything with two halves. Like the default route, they give way to any subnet.
    std::erase_if(taken, [](const InterfaceAddress& it) { return it.prefix < IpAddress::bits_before_ipv4 + 8; });
    for (const auto& cable : cables) {
        const bool is_free = cable[0]->reason_to_leave.empty() && cable[1]->reason_to_leave.empty();
        IpAddress address = is_free ? take_free_subnet(taken).address : IpAddress();
        for (size_t end = 0; end < cable.size(); ++end) {
            const LinkPort& port = *cable.at(end);
            LinkEndPlan& own = plan.ends.at(end);
            if (is_free) {
                ++address.bytes.back();
                own.setting.ports.push_back({port.nic, port.interface, address});
            } else {
                own.notes.push_back(port.interface + " is left alone, because " +
                                    (port.reason_to_leave.empty() ? "its peer is" : port.reason_to_leave));
            }
            if (is_free || share_subnet(cable)) {
                own.nics.push_back(port.nic);
            }
        }
    }
    if (plan.changes_something()) {
        plan_nccl(plan, surveys);
    }
    return plan;
}

}  // namespace peermem
