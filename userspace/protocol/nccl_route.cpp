#include "protocol/nccl_route.hpp"

#include <map>
#include <set>

#include "os/text.hpp"

namespace peermem {
namespace {

// By the number that a channel's line gives. One that NCCL has merged has several names.
using NetDevices = std::map<unsigned, std::vector<std::string>>;

// Empty if the marker is not there.
std::string_view after(std::string_view text, std::string_view marker) {
    const size_t at = text.find(marker);
    return at == npos ? std::string_view() : text.substr(at + marker.size());
}

std::string_view up_to(std::string_view text, std::string_view delimiters) {
    return text.substr(0, text.find_first_of(delimiters));
}

// "[0]mlx5_0:1/IB [1]mlx5_1:1/IB", and in some releases "[0]={[0] mlx5_0:1/RoCE, [1] mlx5_1:1/RoCE}".
void read_device_list(std::string_view list, NetDevices& devices) {
    while (!(list = after(list, "[")).empty()) {
        const auto number = parse_number<unsigned>(up_to(list, "]"));
        list = after(list, "]");
        if (!number) {
            continue;
        }
        auto& names = devices[*number] = {};
        if (!list.starts_with("={")) {
            names.emplace_back(up_to(list, ":"));
            continue;
        }
        for (const auto member : split(up_to(list, "}"), ',')) {
            names.emplace_back(up_to(after(member, "] "), ":"));
        }
        list = after(list, "}");
    }
}

// "[4] name=mlx5_0+mlx5_1 speed=400000". Data Direct makes a second device of an adapter, called mlx5_0_dma.
void read_virtual_device(std::string_view line, NetDevices& devices) {
    if (const auto number = parse_number<unsigned>(up_to(after(line, "["), "]"))) {
        const auto names = split(up_to(after(line, "name="), " "), '+');
        devices[*number] = {names.begin(), names.end()};
    }
}

std::string adapter_of(const std::string& device) {
    constexpr std::string_view data_direct_suffix = "_dma";
    return device.substr(0, device.size() - (device.ends_with(data_direct_suffix) ? data_direct_suffix.size() : 0));
}

void name_adapters(NcclRoute& route, const std::set<std::optional<unsigned>>& used, const NetDevices& devices) {
    for (const auto& number : used) {
        const auto device = number ? devices.find(*number) : devices.end();
        route.has_unnamed_adapter = route.has_unnamed_adapter || device == devices.end();
        for (const auto& name : device != devices.end() ? device->second : std::vector<std::string>()) {
            add_once(route.adapters, adapter_of(name));
        }
    }
    std::ranges::sort(route.adapters);
}

}  // namespace

void NcclRoute::add(const NcclRoute& other) {
    network = network.empty() || other.uses_tcp() ? other.network : network;
    bootstrap_interface = bootstrap_interface.empty() ? other.bootstrap_interface : bootstrap_interface;
    for (const auto& adapter : other.adapters) {
        add_once(adapters, adapter);
    }
    std::ranges::sort(adapters);
    direct_channels += other.direct_channels;
    staged_channels += other.staged_channels;
    has_unnamed_adapter = has_unnamed_adapter || other.has_unnamed_adapter;
    has_nvswitch = has_nvswitch || other.has_nvswitch;
}

size_t nccl_log::count_adapters(std::string_view line) {
    NetDevices devices;
    read_device_list(up_to(after(line, adapter_list), ";"), devices);
    size_t count = 0;
    for (const auto& [number, names] : devices) {
        count += names.size();
    }
    return count;
}

nccl_log::InterfaceInUse nccl_log::interface_in(std::string_view line) {
    const auto rest = after(line, ": Using ");
    const auto entry = rest.starts_with('[') ? after(rest, "]") : rest;
    return {std::string(up_to(entry, ":")), std::string(up_to(after(entry, ":"), "< "))};
}

NcclRoute read_nccl_route(std::string_view log) {
    NcclRoute route;
    NetDevices rdma_devices;
    NetDevices interfaces;
    std::set<std::optional<unsigned>> used;
    for (const auto whole_line : split(log, '\n')) {
        const auto line = trim(after(whole_line, "NCCL INFO "));
        // "IB/0(1)/GDRDMA/Shared", where the rank in parentheses passes the data on.
        if (const auto channel = after(line, " via NET/"); !channel.empty()) {
            route.network = up_to(channel, "/");
            used.insert(parse_number<unsigned>(up_to(after(channel, "/"), "(/ ")));
            ++(contains(channel, nccl_log::gpudirect_channel) ? route.direct_channels : route.staged_channels);
        } else if (line.starts_with("Using network ")) {
            route.network = after(line, "Using network ");
        } else if (line.starts_with(nccl_log::adapter_list)) {
            read_device_list(up_to(line, ";"), rdma_devices);
        } else if (line.starts_with("NET/IB : Made virtual device")) {
            read_virtual_device(line, rdma_devices);
        } else if (line.starts_with("NET/Socket : Using")) {
            read_device_list(line, interfaces);
        } else if (line.starts_with("Bootstrap") && contains(line, ": Using ") && route.bootstrap_interface.empty()) {
            route.bootstrap_interface = nccl_log::interface_in(line).name;
        } else if (contains(line, "] - NVS/")) {
            route.has_nvswitch = true;
        }
    }
    const NetDevices unknown;
    const NetDevices& devices =
        route.uses_tcp() ? interfaces : (route.network.starts_with("IB") ? rdma_devices : unknown);
    name_adapters(route, used, devices);
    return route;
}

}  // namespace peermem
