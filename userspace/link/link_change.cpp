#include "link/link_change.hpp"

#include <fmt/core.h>

#include "link/added_text.hpp"
#include "link/known_hosts.hpp"
#include "link/netplan.hpp"
#include "link/network_tools.hpp"
#include "link/survey.hpp"
#include "machine/net/rdma_devices.hpp"
#include "os/error.hpp"

namespace peermem {
namespace {

constexpr std::chrono::seconds address_limit{45};

// The two halves of a port are on one Ethernet. By default each answers ARP for the other's address too, and RDMA
// packets then arrive at a device that does not know them.
const std::map<std::string, std::string>& arp_settings() {
    static const std::map<std::string, std::string> settings{{"arp_ignore", "1"}, {"arp_announce", "2"}};
    return settings;
}

fs::path sysctl_file_of(const std::string& interface) {
    return fmt::format("/etc/sysctl.d/{}{}.conf", own_file_prefix, interface);
}

bool is_ready(const PortSetting& setting) {
    const auto has_its_gid = [&](const RdmaPort& port) {
        return port.state == "ACTIVE" && port.gids &&
               std::ranges::count(*port.gids, setting.address, &Gid::address) > 0;
    };
    return read_value(interface_directory(setting.interface) / "mtu") == std::to_string(link_mtu) &&
           std::ranges::any_of(read_rdma_devices("/", 0), [&](const RdmaDevice& device) {
               return device.name == setting.nic && std::ranges::any_of(device.ports, has_its_gid);
           });
}

SavedPort save_port(const std::string& interface) {
    SavedPort saved{interface, is_administratively_up(interface), read_value(interface_directory(interface) / "mtu")};
    for (const auto& entry : arp_settings()) {
        saved.sysctls[entry.first] = read_value("/proc/sys/" + sysctl_name(interface, entry.first));
    }
    return saved;
}

// The question can wait for minutes, in which a port can be taken or a host can connect.
void require_still_free(const LinkSetting& setting) {
    const LinkSurvey survey = survey_this_machine();
    const auto& ports = survey.ports;
    for (const auto& wanted : setting.ports) {
        const auto port = std::ranges::find(ports, wanted.interface, &LinkPort::interface);
        if (port == ports.end() || !port->reason_to_leave.empty()) {
            throw Error(ExitCode::faulty,
                        wanted.interface + " can no longer be configured, because " +
                            (port == ports.end() ? "it has gone" : port->reason_to_leave),
                        "run the command again");
        }
        if (const IpAddress subnet = link_subnet_of(wanted.address);
            overlaps_a_route(survey, subnet) || known_host_in(survey, subnet) != nullptr) {
            throw Error(ExitCode::faulty, fmt::format("{}/{} has come into use", subnet.text(), link_prefix),
                        "run the command again");
        }
    }
}

std::string nccl_lines(const LinkSetting& setting) {
    std::string lines;
    for (const auto& [name, value] : setting.nccl) {
        lines += fmt::format("{}={}\n", name, value);
    }
    return lines;
}

}  // namespace

void raise_link_ports(UndoRecord& record, const std::function<void()>& before_change) {
    LinkChange change;
    for (const auto& port : survey_this_machine().ports) {
        if (port.reason_to_leave.empty() && !is_administratively_up(port.interface)) {
            change.ports.push_back(save_port(port.interface));
        }
    }
    if (change.ports.empty()) {
        return;
    }
    before_change();
    record.push({.kind = StepKind::link, .subject = "", .link = change});
    for (const auto& port : change.ports) {
        run_network_tool({"ip", "link", "set", "dev", port.interface, "up"});
    }
    // A port without a cable never gets a carrier, so a timeout is no error.
    holds_within(carrier_limit, [&] {
        return std::ranges::all_of(change.ports, [](const SavedPort& it) {
            return read_value(interface_directory(it.interface) / "carrier") == "1";
        });
    });
}

void apply_link(UndoRecord& record, const LinkSetting& setting, const std::string& peer, const std::string& id) {
    require_still_free(setting);
    LinkChange change;
    change.id = id;
    std::map<fs::path, std::string> netplan_files;
    for (const auto& port : setting.ports) {
        std::string sysctls;
        for (const auto& [name, value] : arp_settings()) {
            // The dash lets the machine boot quietly without its cable.
            sysctls += fmt::format("-{} = {}\n", sysctl_name(port.interface, name), value);
        }
        change.additions.push_back(plan_addition(sysctl_file_of(port.interface), sysctls));
        change.additions.push_back(plan_addition(netplan_file_of(port.interface), netplan_text(port)));
        netplan_files[netplan_file_of(port.interface)] = change.additions.back().text;
    }
    if (!setting.nccl.empty()) {
        change.additions.push_back(plan_addition(nccl_conf, nccl_lines(setting)));
    }
    const NetplanOutput generated(netplan_files);
    for (const auto& port : setting.ports) {
        SavedPort& saved = change.ports.emplace_back(save_port(port.interface));
        saved.address = port.address;
        saved.uses_network_manager = generated.is_for_network_manager(port.interface);
    }
    record.push({.kind = StepKind::link, .subject = peer, .link = change});
    for (const auto& [path, text, is_new_file] : change.additions) {
        // netplan complains about a file that others can read.
        const auto mode = static_cast<fs::perms>(path.ends_with(".yaml") ? 0600 : 0644);
        replace_file(path, try_read(path).value_or("") + text, mode);
    }
    for (const auto& port : change.ports) {
        set_sysctls(port.interface, arp_settings());
        generated.activate(port.interface, port.uses_network_manager);
    }
    if (!holds_within(address_limit, [&] { return std::ranges::all_of(setting.ports, is_ready); })) {
        const PortSetting& late = *std::ranges::min_element(setting.ports, {}, is_ready);
        throw Error(ExitCode::faulty,
                    fmt::format("{} did not come up with {} and MTU {}", late.interface, late.address_text(), link_mtu),
                    "look in netplan get for another definition that matches it");
    }
}

void confirm_link(UndoRecord& record) {
    if (record.steps().empty() || !record.steps().back().is_unconfirmed_link()) {
        throw Error(ExitCode::faulty, "the link has already been rolled back", "run the command again");
    }
    record.set_confirmed_where(std::mem_fn(&UndoStep::is_unconfirmed_link), true);
}

std::vector<std::string> describe_link_setting(const LinkSetting& setting) {
    std::vector<std::string> lines;
    for (const auto& port : setting.ports) {
        lines.push_back(
            fmt::format("give {} ({}) {} and MTU {}", port.interface, port.nic, port.address_text(), link_mtu));
    }
    for (const auto& [name, value] : setting.nccl) {
        lines.push_back(fmt::format("add {}={} to {}", name, value, nccl_conf));
    }
    return lines;
}

}  // namespace peermem
