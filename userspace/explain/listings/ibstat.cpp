#include <fmt/core.h>

#include "explain/listings/listings.hpp"
#include "os/error.hpp"
#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr size_t max_listed_machines = 256;

// Converts a port state to its spelling in sysfs.
std::string state_of(std::string_view word) {
    constexpr std::pair<std::string_view, const char*> states[]{
        {"Down", "DOWN"}, {"Initializing", "INIT"}, {"Armed", "ARMED"}, {"Active", "ACTIVE"},
        {"DOWN", "DOWN"}, {"INIT", "INIT"},         {"ARMED", "ARMED"}, {"ACTIVE", "ACTIVE"}};
    const auto* found = std::ranges::find(states, word, [](const auto& state) { return state.first; });
    return found != std::end(states) ? found->second : "";
}

// A field's first value counts, since other output may follow with the same words.
void read_field(RdmaDevice& device, std::string_view key, std::string_view value) {
    if (key == "CA type") {
        device.model = value;
    } else if (key == "Firmware version" && device.ports.empty()) {
        device.firmware = value;
    } else if (key == "Port") {
        const auto number = parse_number<uint8_t>(value);
        if (number && (device.ports.empty() || *number > device.ports.back().number)) {
            device.ports.emplace_back().number = *number;
        }
    } else if (device.ports.empty()) {
        return;
    } else if ((key == "State" || key == "state") && device.ports.back().state.empty()) {
        device.ports.back().state = state_of(value);
    } else if ((key == "Physical state" || key == "phys state") && device.ports.back().physical_state.empty()) {
        device.ports.back().physical_state = value;
    } else if ((key == "Rate" || key == "rate") && device.ports.back().gbps == 0) {
        device.ports.back().gbps = parse_decimal(value).value_or(0);
    } else if (key == "Link layer" || key == "link_layer") {
        device.ports.back().is_ethernet = value == "Ethernet";
    }
}

RdmaDevice& add_device(std::vector<Snapshot>& machines, const std::string& name) {
    if (machines.empty() || machines.back().devices.find(name) != nullptr) {
        machines.emplace_back();
    }
    if (machines.size() > max_listed_machines || machines.back().devices.rdma.size() == PciTree::max_adapters) {
        throw Malformed(fmt::format("its output of ibstat exceeds the limit of {} machines, each with {} devices",
                                    max_listed_machines, PciTree::max_adapters));
    }
    return machines.back().devices.rdma.emplace_back(RdmaDevice{.name = name, .pci = {}, .accessible = true});
}

// A GB10's port is two devices. If a listing is cut before the second, the first would be reported as a faulty rail.
void drop_lone_half(std::vector<RdmaDevice>& devices) {
    std::erase_if(devices, [](const RdmaDevice& it) { return it.ports.empty(); });
    const auto has = [&](std::string_view name) {
        return std::ranges::find(devices, name, &RdmaDevice::name) != devices.end();
    };
    if (devices.size() == 3 && has("roceP2p1s0f0") && has("roceP2p1s0f1") && has("rocep1s0f0")) {
        std::erase_if(devices, [](const RdmaDevice& it) { return it.name == "roceP2p1s0f1"; });
    }
}

}  // namespace

std::vector<Snapshot> parse_ibstat(std::string_view text) {
    // Any white space separates, so that a paste which has lost its line ends reads the same.
    static const Regex next_field(
        R"(\b(?:(?:CA\s+'|hca_id:\s*|Infiniband device ')(?P<device>[^'\s]+)(?:' port (?P<its_port>\d+))?)"
        R"(|(?:Port (?P<port>\d+):|port:\s+(?P<number>\d+)\b))"
        R"(|(?P<field>(?:CA type|Firmware version|[Ss]tate|[Pp]hys(?:ical)? state|[Rr]ate|[Ll]ink[ _]layer):[ \t]*(?:\d: )?[\w.]*)))");
    std::vector<Snapshot> machines;
    RdmaDevice* device = nullptr;
    text.remove_prefix(
        std::min({text.find("CA '"), text.find("hca_id:"), text.find("Infiniband device '"), text.size()}));
    while (const auto match = next_field.find(text)) {
        text.remove_prefix(static_cast<size_t>(match->text().end() - text.begin()));
        const auto port =
            match->group("its_port").value_or(match->group("port").value_or(match->group("number").value_or("")));
        // ibstatus names the device again for each of its ports.
        if (const auto name = match->group("device"); name && (port.empty() || port == "1" || device == nullptr)) {
            device = &add_device(machines, std::string(*name));
        }
        const auto field = match->group("field").value_or("");
        const auto value = field.substr(field.find_last_of(": \t") + 1);
        if (device != nullptr && !port.empty()) {
            read_field(*device, "Port", port);
        } else if (device != nullptr) {
            read_field(*device, field.substr(0, field.find(':')), value.substr(value.starts_with("PORT_") ? 5 : 0));
        }
    }
    for (auto& machine : machines) {
        drop_lone_half(machine.devices.rdma);
        machine.ports = ports_from_devices(machine);
    }
    std::erase_if(machines, [](const Snapshot& machine) { return machine.ports.items.empty(); });
    return machines;
}

}  // namespace peermem
