#include "machine/pci/pci.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/error.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr size_t max_depth = 32;

void refuse_over(size_t limit, size_t count, const char* what) {
    if (count > limit) {
        throw Malformed(fmt::format("it has {} {}, and the limit is {}", count, what, limit));
    }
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

uint8_t Link::generation_of(std::string_view speed) {
    constexpr std::array<std::string_view, 7> whole_gigatransfers{"2", "5", "8", "16", "32", "64", "128"};
    const auto* found = std::find(whole_gigatransfers.begin(), whole_gigatransfers.end(),
                                  speed.substr(0, speed.find_first_not_of("0123456789")));
    return found == whole_gigatransfers.end() ? 0 : static_cast<uint8_t>(found - whole_gigatransfers.begin() + 1);
}

double Link::gbps() const {
    constexpr double old_coding = 8.0 / 10;
    constexpr double coding = 128.0 / 130;
    constexpr double flit = 242.0 / 256;
    constexpr std::array per_lane{0.0,         2.5 * old_coding, 5 * old_coding, 8 * coding,
                                  16 * coding, 32 * coding,      64 * flit,      128 * flit};
    return generation < per_lane.size() ? per_lane[generation] * width : 0;
}

std::string Link::text() const {
    return known() ? fmt::format("Gen{} x{}", generation, width) : "unknown";
}

bool PciFunction::is_adapter() const {
    return class_code == pci_id::infiniband_class || class_code == pci_id::old_infiniband_class ||
           (class_code == pci_id::ethernet_class && vendor == pci_id::mellanox);
}

PciTree::PciTree(std::vector<PciFunction> functions) : functions_(std::move(functions)) {
    refuse_over(max_functions, functions_.size(), "PCI functions");
    refuse_over(max_gpus, matching(&PciFunction::is_gpu).size(), "GPUs");
    refuse_over(max_adapters, matching(&PciFunction::is_adapter).size() + matching(&PciFunction::is_data_direct).size(),
                "adapters");
    std::ranges::sort(functions_, [](const auto& left, const auto& right) { return left.address < right.address; });
    for (const auto& function : functions_) {
        if (find(function.address) != &function) {
            throw Malformed("it lists " + function.address.text() + " twice");
        }
        if (function.parent && find(*function.parent) == nullptr) {
            throw Malformed("it lacks " + function.parent->text() + ", the bridge above " + function.address.text());
        }
        if (route_to(function.address).size() > max_depth) {
            throw Malformed("the bridges above " + function.address.text() + " form a loop");
        }
    }
}

std::vector<const PciFunction*> PciTree::matching(bool (PciFunction::*holds)() const) const {
    return filtered(mapped(functions_, [](const PciFunction& it) { return &it; }), holds);
}

const PciFunction* PciTree::find(const PciAddress& address) const {
    const auto found = std::partition_point(functions_.begin(), functions_.end(),
                                            [&](const auto& function) { return function.address < address; });
    return found != functions_.end() && found->address == address ? &*found : nullptr;
}

PciRoute PciTree::route_to(const PciAddress& address) const {
    PciRoute route;
    for (const auto* function = find(address); function != nullptr && route.size() <= max_depth;
         function = function->parent ? find(*function->parent) : nullptr) {
        route.push_back(function);
    }
    std::ranges::reverse(route);
    return route;
}

}  // namespace peermem
