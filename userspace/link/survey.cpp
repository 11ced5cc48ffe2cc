#include "link/survey.hpp"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <net/if.h>
#include <netpacket/packet.h>

#include <thread>

#include "link/known_hosts.hpp"
#include "link/network_tools.hpp"
#include "machine/host/job_settings.hpp"
#include "machine/net/network.hpp"
#include "machine/net/rdma_devices.hpp"
#include "os/error.hpp"
#include "os/handle.hpp"
#include "os/json_fields.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

struct Routing {
    std::vector<InterfaceAddress> ipv4_routes;
    std::vector<std::string> default_interfaces;
};

// An entry of `ip -json route`, or one of its next hops.
struct IpRoute {
    std::string dst;
    std::string dev;
    std::vector<IpRoute> nexthops;
};

void fields(auto& field, IpRoute& it) {
    JSON_MEMBERS(field.optional, dst, dev, nexthops);
}

// Only `ip` shows every table.
Routing read_routing() {
    Routing routing;
    for (const char* family : {"-4", "-6"}) {
        std::vector<IpRoute> routes;
        json::read(json::parse(run_network_tool({"ip", "-json", family, "route", "show", "table", "all"})), routes);
        for (const auto& route : routes) {
            const auto parts = split(route.dst, '/');
            if (route.dst == "default") {
                routing.default_interfaces.push_back(route.dev);
                for (const auto& hop : route.nexthops) {
                    routing.default_interfaces.push_back(hop.dev);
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
    const auto sockets = parse_socket_table(read_value("/proc/net/tcp6"));
    return mapped(filtered(sockets, &SocketEntry::is_established), &SocketEntry::local);
}

// A software RDMA device has no PCI address of its own, so the interface's is taken.
std::string pci_address_of(const RdmaDevice& device, const std::string& interface) {
    auto address = device.pci;
    std::error_code ignored;
    for (fs::path path = fs::canonical(interface_directory(interface), ignored); !address && path.has_relative_path();
         path = path.parent_path()) {
        address = PciAddress::parse(path.filename().string());
    }
    return address ? address->text() : "";
}

// NCCL takes the first running interface with an address, in the kernel's order.
std::string bootstrap_subnet_of(const Network& network) {
    std::map<unsigned, std::string> subnets;
    for (const auto& interface : network.interfaces) {
        const auto ipv4 = std::ranges::find_if(interface.addresses, &IpAddress::is_ipv4, &InterfaceAddress::address);
        if (interface.running && ipv4 != interface.addresses.end() && !stays_on_this_machine(interface.name)) {
            subnets.emplace(if_nametoindex(interface.name.c_str()), ipv4->subnet());
        }
    }
    return subnets.empty() ? "" : subnets.begin()->second;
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

LinkPort link_port_of(const RdmaDevice& device, const Interface& interface, const Routing& routing) {
    LinkPort port{device.name, interface.name, interface.running};
    port.pci_address = pci_address_of(device, interface.name);
    for (const auto& entry : interface.addresses) {
        if (entry.address.is_ipv4() || !entry.address.is_link_local()) {
            port.subnets.push_back(entry.subnet());
        }
    }
    port.reason_to_leave = reason_to_leave(interface, port.subnets, routing);
    return port;
}

using HardwareAddress = std::array<uint8_t, ETH_ALEN>;

// IEEE 802.1D forbids a switch to pass this one on, so it arrives only over a cable.
constexpr HardwareAddress nearest_bridge{0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e};
constexpr HardwareAddress broadcast{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
// The type that IEEE 802 sets aside for local experiments.
constexpr uint16_t probe_type = ETH_P_802_EX1;

// Ports without an address find each other with raw Ethernet frames.
class ProbeSocket {
public:
    explicit ProbeSocket(std::string interface)
        : interface_(std::move(interface)), socket_(socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
        address_.sll_family = AF_PACKET;
        address_.sll_protocol = htons(probe_type);
        address_.sll_ifindex = static_cast<int>(if_nametoindex(interface_.c_str()));
        address_.sll_halen = ETH_ALEN;
        packet_mreq group{address_.sll_ifindex, PACKET_MR_MULTICAST, ETH_ALEN, {}};
        std::ranges::copy(nearest_bridge, group.mr_address);
        if (!socket_ || bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address_), sizeof(address_)) != 0 ||
            setsockopt(socket_.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &group, sizeof(group)) != 0) {
            throw_errno("opening a packet socket on " + interface_);
        }
    }

    // Send errors are ignored, because the other end treats the frame as lost.
    void send_probes(const std::string& token) {
        for (const auto& destination : {nearest_bridge, broadcast}) {
            const std::string text = token + (destination == broadcast ? " any " : " direct ") + interface_ + " ";
            std::ranges::copy(destination, address_.sll_addr);
            sendto(socket_.get(), text.data(), text.size(), 0, reinterpret_cast<const sockaddr*>(&address_),
                   sizeof(address_));
        }
    }

    void take_arrivals(const std::string& token, std::vector<Arrival>& arrivals) const {
        constexpr size_t max_frames = 256;
        std::array<char, 128> frame{};
        for (size_t i = 0; i < max_frames; ++i) {
            const ssize_t size = recv(socket_.get(), frame.data(), frame.size(), 0);
            if (size <= 0) {
                return;
            }
            const auto words = split({frame.data(), static_cast<size_t>(size)}, ' ');
            if (words.size() >= 3 && words[0] == token && is_plain_device_name(words[2])) {
                add_once(arrivals, {interface_, std::string(words[2]), words[1] == "direct"});
            }
        }
    }

private:
    std::string interface_;
    Fd socket_;
    sockaddr_ll address_{};
};

}  // namespace

LinkSurvey survey_this_machine() {
    const Routing routing = read_routing();
    const Network network = read_network("/");
    LinkSurvey survey;
    survey.has_netplan = has_network_tool("netplan");
    survey.routes = routing.ipv4_routes;
    survey.known_hosts = find_known_hosts();
    survey.bootstrap_subnet = bootstrap_subnet_of(network);
    for (const auto& device : read_rdma_devices("/", 0)) {
        for (const auto& port : device.ports) {
            const auto* interface = network.find(port.interface().empty() ? netdev_of(device, port) : port.interface());
            if (!port.is_ethernet) {
                survey.has_infiniband = survey.has_infiniband || port.state == "ACTIVE";
            } else if (interface != nullptr && is_plain_device_name(device.name) &&
                       is_plain_device_name(interface->name)) {
                survey.ports.push_back(link_port_of(device, *interface, routing));
            }
        }
    }
    survey.nccl_variables = read_nccl_conf(nccl_conf);
    return survey;
}

std::vector<Arrival> probe_cables(const std::vector<LinkPort>& ports, const std::string& own_token,
                                  const std::string& peer_token) {
    // The two ends do not start at quite the same time.
    constexpr std::chrono::seconds window{4};
    constexpr std::chrono::milliseconds interval{100};
    std::vector<ProbeSocket> sockets;
    for (const auto& port : ports) {
        if (port.has_carrier) {
            sockets.emplace_back(port.interface);
        }
    }
    std::vector<Arrival> arrivals;
    for (const Deadline end(window); !sockets.empty() && !end.expired(); std::this_thread::sleep_for(interval)) {
        for (auto& probe : sockets) {
            probe.send_probes(own_token);
            probe.take_arrivals(peer_token, arrivals);
        }
    }
    return arrivals;
}

}  // namespace peermem
