#include "install/link/survey.hpp"

#include <net/if.h>

#include "install/link/interface_state.hpp"
#include "install/link/programs.hpp"
#include "machine/net/network.hpp"
#include "machine/net/rdma_devices.hpp"
#include "os/json_fields.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

struct Routing {
    std::vector<InterfaceAddress> ipv4_routes;
    std::vector<std::string> default_interfaces;
};

// Only `ip` shows every table.
Routing read_routing() {
    Routing routing;
    for (const char* family : {"-4", "-6"}) {
        for (const auto& route :
             json::parse(run_network_tool({"ip", "-json", family, "route", "show", "table", "all"}))) {
            const std::string destination = route.value("dst", "");
            const auto parts = split(destination, '/');
            if (destination == "default") {
                routing.default_interfaces.push_back(route.value("dev", ""));
                for (const auto& hop : route.value("nexthops", json::Value::array())) {
                    routing.default_interfaces.push_back(hop.value("dev", ""));
                }
            } else if (const auto address = IpAddress::parse(parts.at(0)); address && address->is_ipv4()) {
                const unsigned length = parts.size() > 1 ? parse_number<unsigned>(parts[1]).value_or(0) : 32;
                routing.ipv4_routes.push_back({*address, static_cast<uint8_t>(IpAddress::bits_before_ipv4 + length)});
            }
        }
    }
    return routing;
}

// A session can run over a link-local address, which an unconfigured port has too.
std::vector<IpAddress> connected_ipv6_addresses() {
    enum Column { local = 1, state = 3 };
    constexpr std::string_view established = "01";
    constexpr size_t word_digits = 8;
    std::vector<IpAddress> addresses;
    const std::string table = read_value("/proc/net/tcp6");
    for (const auto line : split(table, '\n')) {
        const auto fields = split(line, ' ');
        if (IpAddress address; fields.size() > state && fields[state] == established) {
            // Four words in the processor's byte order.
            for (size_t word = 0; word < 4; ++word) {
                const auto value =
                    parse_number<uint32_t>(fields[local].substr(word * word_digits, word_digits), 16).value_or(0);
                std::memcpy(&address.bytes.at(word * sizeof(value)), &value, sizeof(value));
            }
            addresses.push_back(address);
        }
    }
    return addresses;
}

// A port that is down has no GID to name its interface.
std::string netdev_of(const RdmaDevice& device, const RdmaPort& port) {
    const fs::path directory = fs::path("/sys/class/infiniband") / device.name;
    for (const auto& name : list_directory(directory / "device/net")) {
        if (device.ports.size() == 1 ||
            read_value(interface_directory(name) / "dev_port") == std::to_string(port.number - 1)) {
            return name;
        }
    }
    return read_value(directory / "parent");
}

std::string reason_to_leave(const Interface& interface, const std::vector<std::string>& subnets,
                            const Routing& routing) {
    const auto connected = connected_ipv6_addresses();
    const auto is_stacked = [](const std::string& name) { return name == "master" || name.starts_with("upper_"); };
    if (contains(routing.default_interfaces, interface.name)) {
        return "it carries the default route";
    }
    if (!subnets.empty()) {
        return "it has an address already, in " + subnets[0];
    }
    if (std::ranges::any_of(interface.addresses,
                            [&](const InterfaceAddress& it) { return contains(connected, it.address); })) {
        return "it carries a TCP connection, such as an ssh session";
    }
    return std::ranges::any_of(list_directory(interface_directory(interface.name)), is_stacked)
               ? "a bond, a bridge or a VLAN uses it"
               : "";
}

LinkPort link_port_of(const std::string& nic, const Interface& interface, const Routing& routing) {
    LinkPort port{nic, interface.name, interface.running};
    for (const auto& entry : interface.addresses) {
        if (entry.address.is_ipv4() || !entry.address.is_link_local()) {
            port.subnets.push_back(entry.subnet());
        }
    }
    port.reason_to_leave = reason_to_leave(interface, port.subnets, routing);
    return port;
}

}  // namespace

LinkSurvey survey_this_machine() {
    const Routing routing = read_routing();
    const Network network = read_network("/");
    LinkSurvey survey;
    survey.has_netplan = has_network_tool("netplan");
    survey.routes = routing.ipv4_routes;
    for (const auto& device : read_rdma_devices("/", 0)) {
        for (const auto& port : device.ports) {
            const auto* interface = network.find(port.interface().empty() ? netdev_of(device, port) : port.interface());
            if (!port.is_ethernet) {
                survey.has_infiniband = survey.has_infiniband || port.state == "ACTIVE";
            } else if (interface != nullptr && is_plain_device_name(device.name) &&
                       is_plain_device_name(interface->name)) {
                survey.ports.push_back(link_port_of(device.name, *interface, routing));
            }
        }
    }
    const std::string settings = read_value(nccl_conf);
    for (const auto line : split(settings, '\n')) {
        if (line.starts_with("NCCL_")) {
            survey.nccl_variables.emplace_back(line.substr(0, line.find('=')));
        }
    }
    return survey;
}

}  // namespace peermem
