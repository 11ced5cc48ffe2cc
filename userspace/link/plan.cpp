#include "link/plan.hpp"

#include <fmt/core.h>

#include <span>

#include "link/known_hosts.hpp"
#include "machine/host/nccl_list.hpp"
#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using Cable = std::array<const LinkPort*, 2>;

bool share_subnet(const Cable& cable) {
    return std::ranges::find_first_of(cable[0]->subnets, cable[1]->subnets) != cable[0]->subnets.end();
}

bool receive_each_others_probes(const std::array<LinkSurvey, 2>& surveys, const Cable& cable, bool directly) {
    const auto receives = [&](size_t end) {
        return std::ranges::any_of(surveys.at(end).arrivals, [&](const Arrival& it) {
            return it.interface == cable.at(end)->interface && it.remote_interface == cable.at(1 - end)->interface &&
                   (it.is_direct || !directly);
        });
    };
    return receives(0) && receives(1);
}

// NVIDIA's playbook numbers a Spark's subnets in this order too. By name, enP2p1s0f1np1 would precede enp1s0f1np1.
auto pci_order_of(const Cable& cable) {
    return std::tie(cable[0]->pci_address, cable[0]->interface, cable[1]->pci_address, cable[1]->interface);
}

// Each half of a GB10's port receives probes from both remote halves. Ports that share a subnet are a pair already. The
// rest go by name, and then by PCI address, which keeps the halves on like PCIe links when port 0 is cabled to port 1.
std::vector<Cable> pair_ports(const std::array<LinkSurvey, 2>& surveys, bool directly) {
    std::vector<Cable> candidates;
    for (const auto& local : surveys[0].ports) {
        for (const auto& remote : surveys[1].ports) {
            if (receive_each_others_probes(surveys, {&local, &remote}, directly)) {
                candidates.push_back({&local, &remote});
            }
        }
    }
    std::ranges::sort(candidates, {}, [](const Cable& it) {
        const bool are_alike = it[0]->reason_to_leave.empty() == it[1]->reason_to_leave.empty();
        return std::tuple(!share_subnet(it), !are_alike, it[0]->interface != it[1]->interface, pci_order_of(it));
    });
    std::vector<Cable> cables;
    for (const auto& candidate : candidates) {
        if (std::ranges::none_of(cables,
                                 [&](const Cable& it) { return it[0] == candidate[0] || it[1] == candidate[1]; })) {
            cables.push_back(candidate);
        }
    }
    std::ranges::sort(cables, {}, pci_order_of);
    return cables;
}

// A route explains itself, so only a subnet that is passed over for a host gets a note.
IpAddress take_free_subnet(std::span<const IpAddress>& candidates, const std::array<LinkSurvey, 2>& surveys,
                           LinkPlan& plan) {
    while (!candidates.empty()) {
        const IpAddress subnet = candidates.front();
        candidates = candidates.subspan(1);
        if (overlaps_a_route(surveys[0], subnet) || overlaps_a_route(surveys[1], subnet)) {
            continue;
        }
        const size_t end = known_host_in(surveys[0], subnet) != nullptr ? 0 : 1;
        const KnownHost* host = known_host_in(surveys.at(end), subnet);
        if (host == nullptr) {
            return subnet;
        }
        plan.ends.at(end).notes.push_back(fmt::format("{} is known from {}, so the link does not take {}/{}",
                                                      host->address.text(), host->source, subnet.text(), link_prefix));
    }
    throw Error(ExitCode::unproven, "the two machines use every private subnet that could be chosen",
                "nothing was changed; give the ports addresses by hand");
}

// The settings hold for every job of a machine, so they are written only if the link is all the RDMA that it has.
void plan_nccl_devices(LinkPlan& plan, const std::array<LinkSurvey, 2>& surveys) {
    for (size_t end = 0; end < surveys.size(); ++end) {
        const auto is_elsewhere = [&](const LinkPort& it) {
            return it.has_carrier && !contains(plan.ends.at(end).nics, it.nic);
        };
        if (surveys.at(end).has_infiniband || std::ranges::any_of(surveys.at(end).ports, is_elsewhere)) {
            plan.ends.at(end).notes.emplace_back("NCCL gets no settings, because it has other RDMA links too");
            return;
        }
    }
    const std::string name = "NCCL_IB_HCA";
    for (size_t end = 0; end < surveys.size(); ++end) {
        auto& [setting, nics, notes] = plan.ends.at(end);
        if (surveys.at(end).nccl_variables.contains(name)) {
            notes.push_back(name + " is left alone on both machines, because /etc/nccl.conf sets it");
        } else if (!surveys.at(1 - end).nccl_variables.contains(name)) {
            setting.nccl[name] = "=" + join(nics, ",");
        }
    }
}

// NCCL_SOCKET_IFNAME is never written. NCCL fails if no interface of that list is running, even in a job on one
// machine. The list has no order of preference either, so lo cannot be its fallback.
void note_nccl_bootstrap(LinkPlan& plan, const std::array<LinkSurvey, 2>& surveys, const std::vector<Cable>& cables) {
    const std::string name = "NCCL_SOCKET_IFNAME";
    bool is_set = false;
    for (size_t end = 0; end < surveys.size(); ++end) {
        const auto variable = surveys.at(end).nccl_variables.find(name);
        if (variable == surveys.at(end).nccl_variables.end()) {
            continue;
        }
        is_set = true;
        const NcclList list(variable->second);
        const auto is_a_rail = [&](const NcclList::Entry& entry) {
            return std::ranges::any_of(cables, [&](const Cable& it) { return it.at(end)->interface == entry.name; });
        };
        if (!list.excludes && !list.entries.empty() && std::ranges::all_of(list.entries, is_a_rail)) {
            plan.ends.at(end).notes.push_back(
                "every NCCL job fails while the other machine is off, unless you remove " + name +
                " from /etc/nccl.conf");
        }
    }
    if (!is_set && plan.changes_something() && surveys[0].bootstrap_subnet != surveys[1].bootstrap_subnet) {
        for (auto& end : plan.ends) {
            end.notes.push_back(
                fmt::format("NCCL's default interface is not in the other machine's subnet; if a job on both hangs at "
                            "its start, run it with {}=={}",
                            name, end.setting.ports.at(0).interface));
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
    std::span<const IpAddress> candidates(candidate_subnets());
    for (const auto& cable : cables) {
        const bool is_free = cable[0]->reason_to_leave.empty() && cable[1]->reason_to_leave.empty();
        IpAddress address = is_free ? take_free_subnet(candidates, surveys, plan) : IpAddress();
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
        plan_nccl_devices(plan, surveys);
    }
    note_nccl_bootstrap(plan, surveys, cables);
    return plan;
}

}  // namespace peermem
