#include "rules/machine/nccl.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <set>

#include "os/text.hpp"
#include "rules/machine/nccl_list.hpp"

namespace peermem {
namespace {

constexpr const char* hca = "NCCL_IB_HCA";
constexpr const char* ifname = "NCCL_SOCKET_IFNAME";

std::vector<Port> allowed(const Snapshot& snapshot, std::vector<Port> ports) {
    const NcclList list(snapshot.job.value(hca));
    std::erase_if(ports, [&](const Port& port) { return !list.selects(port.device, port.number); });
    return ports;
}

std::string labels(const std::vector<Port>& ports) {
    std::vector<std::string> names;
    names.reserve(ports.size());
    for (const auto& port : ports) {
        names.push_back(port.label());
    }
    return join(names, ", ");
}

// An entry that is one device's whole name, and by accident the start of another's.
std::vector<Port> caught_by_prefix(const Snapshot& snapshot, const NcclList& list, std::vector<Port> ports) {
    std::erase_if(ports, [&](const Port& port) {
        bool caught = false;
        for (const auto& entry : list.entries) {
            if (list.matches(entry, port.device, port.number)) {
                if (entry.name == port.device || snapshot.devices.find(entry.name) == nullptr) {
                    return true;
                }
                caught = true;
            }
        }
        return !caught;
    });
    return ports;
}

std::vector<std::string> entries_without_a_port(const Snapshot& snapshot, const NcclList& list) {
    std::vector<std::string> names;
    const auto& ports = snapshot.ports.items;
    for (const auto& entry : list.entries) {
        if (std::none_of(ports.begin(), ports.end(), [&](const Port& port) {
                return port.state == PortState::ready && list.matches(entry, port.device, port.number);
            })) {
            names.push_back("'" + entry.name + (entry.port ? ":" + std::to_string(*entry.port) : "") + "'");
        }
    }
    return names;
}

// A GB10's port shows as one function on each of two PCIe links.
std::vector<Port> halves_left_out(const Snapshot& snapshot, const std::vector<Port>& selected) {
    const auto port_of = [&](const Port& port) {
        const auto* device = snapshot.devices.find(port.device);
        return device != nullptr && device->pci ? device->pci->text().back() : '\0';
    };
    auto others = ready_ports(snapshot, {});
    std::erase_if(others, [&](const Port& other) {
        const auto has = [&](auto holds) { return std::any_of(selected.begin(), selected.end(), holds); };
        return port_of(other) == '\0' || has([&](const Port& port) { return port.device == other.device; }) ||
               !has([&](const Port& port) { return port_of(port) == port_of(other); });
    });
    return others;
}

Finding socket_fallback(Severity severity, const std::string& subject, std::vector<std::string> evidence) {
    return {Id::nccl_socket_fallback, severity, subject,
            "NCCL will send over TCP sockets, at a fraction of the rate, although an RDMA port is ready",
            std::move(evidence)};
}

Findings check_hca(const Snapshot& snapshot, const Pairs& pairs) {
    const auto ready = ready_ports(snapshot, {});
    if (snapshot.job.value(hca).empty() || ready.empty()) {
        return {};
    }
    const NcclList list(snapshot.job.value(hca));
    const auto selected = allowed(snapshot, ready);
    const auto wrong = [&](Severity severity, std::string summary, std::string seen) {
        const std::string right = shell_word(hca_value(snapshot, paired_ports(snapshot, pairs)));
        return Finding{Id::hca_selection_wrong,
                       severity,
                       hca,
                       std::move(summary),
                       {snapshot.job.describe(hca), std::move(seen)},
                       {{Actor::user, "select the GPUs' nearest ports", fmt::format("export {}={}", hca, right)}}};
    };
    if (selected.empty()) {
        return {wrong(Severity::error, "it selects no port that is ready", "ready: " + labels(ready)),
                socket_fallback(Severity::warning, hca, {})};
    }
    Findings findings;
    if (const auto caught = caught_by_prefix(snapshot, list, ready); !caught.empty()) {
        findings.push_back(wrong(Severity::warning,
                                 "NCCL takes each entry as a prefix, so it matches more than it names",
                                 (list.excludes ? "also excluded: " : "also selected: ") + labels(caught)));
    }
    if (const auto idle = entries_without_a_port(snapshot, list); !idle.empty() && !list.excludes) {
        // One list commonly serves containers that each get some of the devices.
        findings.push_back(wrong(snapshot.platform.is_container ? Severity::info : Severity::warning,
                                 "it names devices that are missing or not ready, so the job gets fewer rails",
                                 "no ready port matches " + join(idle, ", ")));
    }
    if (const auto halves = halves_left_out(snapshot, selected); snapshot.platform.gb10 && !halves.empty()) {
        findings.push_back(wrong(Severity::warning,
                                 "it selects one half of a GB10's port, which gives about half of the port's rate",
                                 "left out: " + labels(halves)));
    }
    const auto nearest = paired_ports(snapshot, pairs);
    if (findings.empty() && allowed(snapshot, nearest).empty()) {
        findings.push_back(wrong(Severity::warning, "it selects none of the ports that are nearest to the GPUs",
                                 "selected: " + labels(selected)));
    }
    return findings;
}

bool serves_sockets(const Interface& interface, const std::string& family) {
    return interface.running &&
           std::any_of(interface.addresses.begin(), interface.addresses.end(), [&](const auto& entry) {
               return entry.address.is_ipv4() ? family != "AF_INET6"
                                              : family != "AF_INET" && !entry.address.is_loopback();
           });
}

bool stays_on_this_machine(const std::string& name) {
    return name == "lo" || name.starts_with("docker") || name.starts_with("virbr");
}

Findings check_ifname(const Snapshot& snapshot) {
    const std::string value = snapshot.job.value(ifname);
    // NCCL passes over a value of one letter.
    if (value.size() <= 1 || !snapshot.network.addresses_known) {
        return {};
    }
    const NcclList list(value);
    std::vector<std::string> selected;
    std::vector<std::string> outward;
    for (const auto& interface : snapshot.network.interfaces) {
        if (serves_sockets(interface, snapshot.job.value("NCCL_SOCKET_FAMILY"))) {
            if (list.selects(interface.name)) {
                selected.push_back(interface.name);
            }
            if (!stays_on_this_machine(interface.name)) {
                outward.push_back(interface.name);
            }
        }
    }
    // NCCL starts on the first match, and the kernel lists lo first.
    const bool local = std::count(selected.begin(), selected.end(), "lo") > 0 ||
                       std::all_of(selected.begin(), selected.end(), stays_on_this_machine);
    if (!selected.empty() && (!local || outward.empty())) {
        return {};
    }
    Finding finding{Id::socket_ifname_wrong,
                    selected.empty() ? Severity::error : Severity::warning,
                    ifname,
                    selected.empty() ? "it matches no running interface with an address, so NCCL stops as it starts"
                                     : "it makes NCCL start on an interface that no other machine can reach",
                    {snapshot.job.describe(ifname), "running with an address: " + join(outward, ", ")},
                    {{Actor::user, "let NCCL choose", fmt::format("unset {}", ifname)}}};
    if (!outward.empty()) {
        finding.fix = {{Actor::user, "name one that every node can reach, such as",
                        fmt::format("export {}={}", ifname, shell_word(outward[0]))}};
    }
    return {finding};
}

Findings check_transport(const Snapshot& snapshot) {
    const JobSettings& job = snapshot.job;
    const bool disabled = parse_number<int>(job.value("NCCL_IB_DISABLE")).value_or(0) != 0;
    if (ready_ports(snapshot, {}).empty() || (!disabled && strcasecmp(job.value("NCCL_NET").c_str(), "socket") != 0)) {
        return {};
    }
    const std::string name = disabled ? "NCCL_IB_DISABLE" : "NCCL_NET";
    Finding finding = socket_fallback(Severity::warning, name, {job.describe(name)});
    finding.fix = {{Actor::user, "remove it there, or from this shell", "unset " + name}};
    return {finding};
}

}  // namespace

std::vector<Port> paired_ports(const Snapshot& snapshot, const Pairs& pairs) {
    std::set<std::string> paired;
    for (const auto& pair : pairs) {
        paired.insert(pair.nic.label());
    }
    auto ports = ready_ports(snapshot, {});
    std::erase_if(ports, [&](const Port& port) { return !pairs.empty() && !paired.contains(port.label()); });
    return ports;
}

std::vector<Port> job_ports(const Snapshot& snapshot, const Pairs& pairs) {
    const auto nearest = allowed(snapshot, paired_ports(snapshot, pairs));
    return nearest.empty() ? allowed(snapshot, ready_ports(snapshot, {})) : nearest;
}

std::string hca_value(const Snapshot& snapshot, const std::vector<Port>& ports) {
    std::vector<std::string> entries;
    for (const auto& port : ports) {
        const auto* device = snapshot.devices.find(port.device);
        entries.push_back(device != nullptr && device->ports.size() > 1 ? port.label() : port.device);
    }
    const std::string value = join(entries, ",");
    return (caught_by_prefix(snapshot, NcclList(value), snapshot.ports.items).empty() ? "" : "=") + value;
}

Findings check_nccl_settings(const Snapshot& snapshot, const Pairs& pairs) {
    Findings findings = check_hca(snapshot, pairs);
    append(findings, check_ifname(snapshot));
    append(findings, check_transport(snapshot));
    for (const auto& [name, file] : snapshot.job.ignored) {
        findings.push_back({Id::nccl_conf_ignored,
                            Severity::warning,
                            name,
                            "NCCL passes over this setting, because it takes all before the = as the name",
                            {"in " + file},
                            {{Actor::user, "write the line as NAME=VALUE, without export, blanks or quotes"}}});
    }
    return findings;
}

}  // namespace peermem
