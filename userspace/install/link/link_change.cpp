#include "install/link/link_change.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <thread>

#include "install/link/netplan.hpp"
#include "install/link/programs.hpp"
#include "install/link/survey.hpp"
#include "machine/net/network.hpp"
#include "machine/net/rdma_devices.hpp"
#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr const char* signature =
    "# Written by peermem-check fix HOST. To take it back: peermem-check fix HOST --undo\n";
// A ConnectX takes several seconds to train its link.
constexpr std::chrono::seconds carrier_limit{20};
constexpr std::chrono::seconds address_limit{45};

// The two halves of a port are on one Ethernet. By default each answers ARP for the other's address too, and RDMA
// packets then arrive at a device that does not know them.
const std::map<std::string, std::string>& arp_settings() {
    static const std::map<std::string, std::string> settings{{"arp_ignore", "1"}, {"arp_announce", "2"}};
    return settings;
}

std::string sysctl_name(const std::string& interface, const std::string& setting) {
    return "net/ipv4/conf/" + interface + "/" + setting;
}

fs::path sysctl_file_of(const std::string& interface) {
    return "/etc/sysctl.d/90-peermem-" + interface + ".conf";
}

void set_sysctls(const std::string& interface, const std::map<std::string, std::string>& values) {
    for (const auto& [setting, value] : values) {
        const std::string path = "/proc/sys/" + sysctl_name(interface, setting);
        const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
        if (!file) {
            throw_errno(path);
        }
        write_all(file.get(), value, path);
    }
}

template <class Condition>
bool holds_within(std::chrono::seconds limit, Condition condition) {
    for (const Deadline deadline(limit); !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(200))) {
        if (deadline.expired()) {
            return false;
        }
    }
    return true;
}

bool has_address(const std::string& name, const IpAddress& address) {
    const Network network = read_network("/");
    const auto* interface = network.find(name);
    return interface != nullptr && std::ranges::count(interface->addresses, address, &InterfaceAddress::address) > 0;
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

// Neither networkd nor NetworkManager puts back all that a configuration has changed.
void restore_port(const SavedPort& port) {
    if (!path_exists(interface_directory(port.interface))) {
        return;
    }
    if (port.address) {
        if (!holds_within(carrier_limit, [&] { return !has_address(port.interface, *port.address); })) {
            run_network_tool(
                {"ip", "address", "delete", PortSetting{"", "", *port.address}.address_text(), "dev", port.interface});
        }
        set_sysctls(port.interface, port.sysctls);
    }
    run_network_tool({"ip", "link", "set", "dev", port.interface, "mtu", port.mtu, port.was_up ? "up" : "down"});
}

// The text goes after whatever the file has. Our own files must be new.
AddedText plan_addition(const fs::path& path, const std::string& text) {
    const fs::path file = fs::weakly_canonical(path);
    const std::string before = path_exists(file) ? read_file(file, size_t{1} << 20) : "";
    if (path_exists(file) && path != nccl_conf) {
        throw Error(ExitCode::faulty, path.string() + " exists already",
                    "take the earlier link back with peermem-check fix --undo, or remove the file");
    }
    return {file, (before.empty() || before.ends_with('\n') ? "" : "\n") + (signature + text), !path_exists(file)};
}

// False if it has been edited, and is left.
bool remove_addition(const AddedText& addition) {
    std::string content = try_read(addition.path).value_or("");
    const size_t at = content.rfind(addition.text);
    if (at == npos) {
        return !contains(content, signature);
    }
    content.erase(at, addition.text.size());
    if (content.empty() && addition.is_new_file) {
        remove_file(addition.path);
    } else {
        replace_file(addition.path, content);
    }
    return true;
}

void require_free_ports(const LinkSetting& setting) {
    const auto ports = survey_this_machine().ports;
    for (const auto& wanted : setting.ports) {
        const auto port = std::ranges::find(ports, wanted.interface, &LinkPort::interface);
        if (port == ports.end() || !port->reason_to_leave.empty()) {
            throw Error(ExitCode::faulty,
                        wanted.interface + " can no longer be configured, because " +
                            (port == ports.end() ? "it has gone" : port->reason_to_leave),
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
    // A port without a cable never gets one.
    holds_within(carrier_limit, [&] {
        return std::ranges::all_of(change.ports, [](const SavedPort& it) {
            return read_value(interface_directory(it.interface) / "carrier") == "1";
        });
    });
}

void apply_link(UndoRecord& record, const LinkSetting& setting, const std::string& peer, const std::string& id) {
    require_free_ports(setting);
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
        throw Error(ExitCode::faulty, "the link has been taken back already", "run the command again");
    }
    record.set_confirmed_where(std::mem_fn(&UndoStep::is_unconfirmed_link), true);
}

std::vector<std::string> roll_back_unconfirmed(UndoRecord& record) {
    NetplanOutput::remove_leftover();
    return record.undo_where(std::mem_fn(&UndoStep::is_unconfirmed_link), undo_link);
}

std::string undo_link(const UndoStep& step) {
    const LinkChange& change = step.link.value();
    std::vector<std::string> edited;
    for (const auto& addition : change.additions) {
        if (!remove_addition(addition)) {
            edited.push_back(addition.path);
        }
    }
    std::optional<NetplanOutput> generated;
    for (const auto& port : change.ports) {
        if (port.address && !generated) {
            generated.emplace(std::map<fs::path, std::string>());
        }
        // The owner has made that configuration their own.
        if (port.address && path_exists(netplan_file_of(port.interface))) {
            continue;
        }
        if (port.address) {
            generated.value().activate(port.interface, port.uses_network_manager);
        }
        restore_port(port);
    }
    return describe_undoing_link(step) +
           (edited.empty() ? "" : ", but for what has been edited: " + join(edited, ", "));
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

std::string describe_undoing_link(const UndoStep& step) {
    std::vector<std::string> interfaces;
    for (const auto& port : step.link.value().ports) {
        interfaces.push_back(port.interface);
    }
    return "restore " + join(interfaces, " and ") +
           (step.subject.empty() ? "" : ", and remove this end's settings for the link to " + step.subject);
}

}  // namespace peermem
