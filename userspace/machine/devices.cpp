#include "machine/devices.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr uint32_t nvidia_vendor = 0x10de;
constexpr uint32_t display_class = 0x03;
constexpr uint16_t gb10_device = 0x2e12;

uint32_t read_id(const fs::path& path) {
    return parse_number<uint32_t>(read_value(path), 16).value_or(0);
}

PciRoute route_to(const fs::path& device) {
    std::error_code ignored;
    PciRoute route;
    for (const auto& part : fs::canonical(device, ignored)) {
        const std::string name = part;
        if (PciAddress::parse(name.starts_with("pci") ? name.substr(3) + ":00.0" : name)) {
            route.push_back(name);
        }
    }
    return route;
}

// A container's device filter shows only on opening, not in the node's mode.
bool may_open(const fs::path& root, const std::string& device) {
    const fs::path folder = root / "sys/class/infiniband_verbs";
    for (const auto& node : list_folder(folder)) {
        if (read_value(folder / node / "ibdev") == device) {
            return bool(Fd(open((root / "dev/infiniband" / node).c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK)));
        }
    }
    return false;
}

}  // namespace

std::optional<PciAddress> PciAddress::parse(std::string_view text) {
    const size_t dot = text.find('.');
    auto fields = split(text.substr(0, dot), ':');
    if (fields.size() == 2) {
        fields.insert(fields.begin(), "0");
    }
    if (dot == std::string_view::npos || fields.size() != 3) {
        return std::nullopt;
    }
    const auto domain = parse_number<uint32_t>(fields[0], 16);
    const auto bus = parse_number<uint8_t>(fields[1], 16);
    const auto slot = parse_number<uint8_t>(fields[2], 16);
    const auto function = parse_number<uint8_t>(text.substr(dot + 1), 16);
    if (!domain || !bus || !slot || !function || *slot >= 32 || *function >= 8) {
        return std::nullopt;
    }
    PciAddress address;
    address.text_ = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", *domain, *bus, *slot, *function);
    return address;
}

bool PciGpu::is_gb10() const {
    return device_id == gb10_device;
}

std::vector<PciGpu> read_gpus(const fs::path& root) {
    const fs::path folder = root / "sys/bus/pci/devices";
    std::vector<PciGpu> gpus;
    for (const auto& name : list_folder(folder)) {
        const auto address = PciAddress::parse(name);
        if (address && read_id(folder / name / "vendor") == nvidia_vendor &&
            read_id(folder / name / "class") >> 16 == display_class) {
            gpus.push_back(
                {*address, static_cast<uint16_t>(read_id(folder / name / "device")), route_to(folder / name)});
        }
    }
    return gpus;
}

std::vector<RdmaDevice> read_rdma_devices(const fs::path& root) {
    const fs::path folder = root / "sys/class/infiniband";
    std::vector<RdmaDevice> devices;
    for (const auto& name : list_folder(folder)) {
        devices.push_back({name, route_to(folder / name / "device"), may_open(root, name)});
    }
    return devices;
}

bool is_gb10_machine(const std::vector<PciGpu>& gpus) {
    return !gpus.empty() && std::all_of(gpus.begin(), gpus.end(), [](const auto& gpu) { return gpu.is_gb10(); });
}

}  // namespace peermem
