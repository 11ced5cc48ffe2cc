#include "rules/job/nccl.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>

#include "os/text.hpp"
#include "topology/gb10.hpp"

namespace peermem {
namespace {

constexpr const char* hca = "NCCL_IB_HCA";
constexpr const char* pkey = "NCCL_IB_PKEY";

std::vector<Port> allowed(const Snapshot& snapshot, const std::vector<Port>& ports) {
    return ports_in(NcclList(snapshot.job.value(hca)), ports);
}

// The ports that match only because another device's full name is a prefix of theirs, as mlx5_1 is of mlx5_10.
std::vector<Port> matched_only_by_prefix(const Snapshot& snapshot, const NcclList& list,
                                         const std::vector<Port>& ports) {
    return filtered(ports, [&](const Port& port) {
        const auto matching =
            filtered(list.entries, [&](const auto& it) { return list.matches(it, port.device, port.number); });
        return !matching.empty() && std::ranges::all_of(matching, [&](const auto& entry) {
            return entry.name != port.device && snapshot.devices.find(entry.name) != nullptr;
        });
    });
}

// A GB10's port shows as one function on each of two PCIe links.
std::vector<Port> halves_left_out(const Snapshot& snapshot, const std::vector<Port>& selected) {
    const auto port_of = [&](const Port& port) {
        const auto* device = snapshot.devices.find(port.device);
        return device != nullptr && device->pci ? gb10::physical_port_of(*device->pci) : '\0';
    };
    const auto physical_ports = mapped(selected, port_of);
    const auto selected_devices = mapped(selected, &Port::device);
    return filtered(ready_ports(snapshot, {}), [&](const Port& it) {
        return port_of(it) != '\0' && contains(physical_ports, port_of(it)) && !contains(selected_devices, it.device);
    });
}

// The finding's scope is the variable, since it affects only NCCL and cannot explain a slow transfer of ours.
Finding socket_fallback(const std::string& variable) {
    return Finding(Id::nccl_socket_fallback, variable)
        .with_summary("NCCL will use TCP sockets instead of RDMA, at a fraction of the bandwidth.")
        .with_remedies({})
        .about(Scope::Kind::variable, variable);
}

Findings check_hca(const Snapshot& snapshot, const Pairs& pairs) {
    const auto ready = ready_ports(snapshot, {});
    if (snapshot.job.value(hca).empty() || ready.empty()) {
        return {};
    }
    const NcclList list(snapshot.job.value(hca));
    const auto selected = allowed(snapshot, ready);
    const auto wrong = [&](std::string evidence) -> Finding {
        const std::string right = shell_word(hca_value(snapshot, paired_ports(snapshot, pairs)));
        return Finding(Id::hca_selection_wrong, hca)
            .with_evidence(snapshot.job.describe(hca))
            .with_evidence(std::move(evidence))
            .with_remedies({{Actor::user, "Select the ports that are nearest to the GPUs",
                             fmt::format("export {}={}", hca, right)}});
    };
    if (selected.empty()) {
        return {wrong("active: " + labels(ready)), socket_fallback(hca)};
    }
    Findings findings;
    if (const auto caught = matched_only_by_prefix(snapshot, list, ready); !caught.empty()) {
        findings.push_back(
            wrong((list.excludes ? "also excluded: " : "also selected: ") + labels(caught))
                .with_summary("NCCL_IB_HCA matches more devices than it names, because each entry is a prefix."));
    }
    if (const auto idle = entries_without_a_port(snapshot, list); !idle.empty() && !list.excludes) {
        // One list commonly serves containers that each get some of the devices.
        findings.push_back(
            wrong("no active port matches " + join(idle, ", "))
                .with_summary("NCCL_IB_HCA names devices that are missing or down, so the job gets fewer rails.")
                .given(Circumstance::intended, snapshot.platform.is_container()));
    }
    if (const auto halves = halves_left_out(snapshot, selected); snapshot.platform.gb10 && !halves.empty()) {
        findings.push_back(
            wrong("not selected: " + labels(halves))
                .with_summary("NCCL_IB_HCA selects only one of the two devices of a GB10's port, which halves "
                              "the bandwidth."));
    }
    if (findings.empty() && allowed(snapshot, paired_ports(snapshot, pairs)).empty()) {
        findings.push_back(wrong("selected: " + labels(selected))
                               .with_summary("NCCL_IB_HCA selects none of the ports that are nearest to the GPUs."));
    }
    return given(Circumstance::not_fatal, findings);
}

Finding unusable_pkey(const JobSettings& job, const Port& port, const PartitionKey& used, const PartitionKey& full) {
    const std::string problem =
        used.is_empty() ? "is empty" : fmt::format("holds {:#06x}, a limited membership", used.key);
    return Finding(Id::pkey_wrong, port.label())
        .with_brief(fmt::format("NCCL's P_Key index {} {}", used.slot, problem))
        .with_evidence(fmt::format("index {} {}; index {} holds {:#06x}", used.slot, problem, full.slot, full.key))
        .with_evidence(job.describe_number(pkey))
        .with_remedies(
            {{Actor::user, "Give the P_Key's table index, not its value, in the environment or in /etc/nccl.conf",
              fmt::format("export {}={}", pkey, full.slot)}})
        .about(Scope::Kind::variable, pkey);
}

// Our own transfers and UCX search for a full-membership P_Key. NCCL uses the configured index without checking.
Findings check_pkeys(const Snapshot& snapshot, const Pairs& pairs) {
    Findings findings;
    for (const auto& port : job_ports(snapshot, pairs)) {
        const auto* details = snapshot.devices.find(port);
        if (details != nullptr && details->nccl_pkey && details->first_full_pkey &&
            !details->nccl_pkey->is_full_member()) {
            findings.push_back(unusable_pkey(snapshot.job, port, *details->nccl_pkey, *details->first_full_pkey));
        }
    }
    return findings;
}

Findings check_transport(const Snapshot& snapshot) {
    const JobSettings& job = snapshot.job;
    const bool disabled = job.number("NCCL_IB_DISABLE").value_or(0) != 0;
    if (ready_ports(snapshot, {}).empty() || (!disabled && strcasecmp(job.value("NCCL_NET").c_str(), "socket") != 0)) {
        return {};
    }
    const std::string name = disabled ? "NCCL_IB_DISABLE" : "NCCL_NET";
    return {socket_fallback(name)
                .with_evidence(disabled ? job.describe_number(name) : job.describe(name))
                .with_remedies(
                    {{Actor::user, "Remove the setting from that file or from the environment", "unset " + name}})};
}

Findings check_topology_file(const JobSettings& job) {
    constexpr const char* name = "NCCL_TOPO_FILE";
    if (!job.topology || job.topology->problem.empty()) {
        return {};
    }
    return {Finding(Id::nccl_conf_ignored, name)
                .with_summary("NCCL's topology file cannot be used, so GPUs and adapters may be paired wrongly.")
                .with_evidence(job.value(name).empty() ? fmt::format("the file is {}", default_topology_file)
                                                       : job.describe(name))
                .with_evidence(job.topology->problem)
                .with_remedies({{Actor::user, "Use the topology file that is supplied for this type of machine"}})};
}

std::vector<Port> of_one_link_layer(const Snapshot& snapshot, const std::vector<Port>& ports) {
    double roce_lead = 0;
    for (const auto& port : ports) {
        // A port whose rate is unknown still counts.
        const double gbps = std::max(nic_of(snapshot, port).port_gbps, 1.0);
        roce_lead += is_roce(snapshot, port) ? gbps : -gbps;
    }
    return filtered(ports, [&](const Port& port) { return is_roce(snapshot, port) == (roce_lead > 0); });
}

}  // namespace

bool is_roce(const Snapshot& snapshot, const Port& port) {
    const auto* details = snapshot.devices.find(port);
    return details != nullptr && details->is_ethernet;
}

std::string labels(const std::vector<Port>& ports) {
    return join(mapped(ports, &Port::label), ", ");
}

std::vector<Port> ports_in(const NcclList& list, const std::vector<Port>& ports) {
    return filtered(ports, [&](const Port& port) { return list.selects(port.device, port.number); });
}

std::vector<std::string> entries_without_a_port(const Snapshot& snapshot, const NcclList& list) {
    std::vector<std::string> names;
    const auto& ports = snapshot.ports.items;
    for (const auto& entry : list.entries) {
        if (std::ranges::none_of(ports, [&](const Port& port) {
                return port.state == PortState::ready && list.matches(entry, port.device, port.number);
            })) {
            names.push_back("'" + entry.name + (entry.port ? ":" + std::to_string(*entry.port) : "") + "'");
        }
    }
    return names;
}

std::vector<Port> paired_ports(const Snapshot& snapshot, const Pairs& pairs) {
    const auto paired = mapped(pairs, [](const Pair& pair) { return pair.nic.label(); });
    return filtered(ready_ports(snapshot, {}),
                    [&](const Port& port) { return pairs.empty() || contains(paired, port.label()); });
}

std::vector<Port> job_ports(const Snapshot& snapshot, const Pairs& pairs) {
    const auto nearest = allowed(snapshot, paired_ports(snapshot, pairs));
    return nearest.empty() ? allowed(snapshot, ready_ports(snapshot, {})) : nearest;
}

std::string hca_value(const Snapshot& snapshot, const std::vector<Port>& ports) {
    std::vector<std::string> entries;
    for (const auto& port : of_one_link_layer(snapshot, ports)) {
        const auto* device = snapshot.devices.find(port.device);
        entries.push_back(device != nullptr && device->ports.size() > 1 ? port.label() : port.device);
    }
    const std::string value = join(entries, ",");
    return (matched_only_by_prefix(snapshot, NcclList(value), snapshot.ports.items).empty() ? "" : "=") + value;
}

Findings check_nccl_settings(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    Findings findings =
        concatenated({check_hca(snapshot, facts.pairs), check_pkeys(snapshot, facts.pairs), check_transport(snapshot)});
    for (const auto& [name, file] : snapshot.job.ignored) {
        findings.push_back(Finding(Id::nccl_conf_ignored, name).with_evidence("in " + file));
    }
    append(findings, check_topology_file(snapshot.job));
    return findings;
}

}  // namespace peermem
