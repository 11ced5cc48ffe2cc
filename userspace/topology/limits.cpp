#include "topology/limits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "topology/gb10.hpp"

namespace peermem {
namespace {

std::string port_key(const Snapshot& snapshot, const Nic& nic) {
    const PciAddress& function = nic.route.back()->address;
    if (snapshot.platform.gb10) {
        // Each GB10 port appears as one function on each of two PCIe links.
        return std::string("port ") + gb10::physical_port_of(function);
    }
    const auto* device = snapshot.devices.find(nic.name);
    return fmt::format("port {} of {}", nic.port.value().number,
                       (device != nullptr ? device->physical_function.value_or(function) : function).text());
}

void add_links(EndLimits& limits, const Platform& platform, const std::vector<Hop>& hops,
               const PciRoute& crossed_twice = {}) {
    for (Hop hop : hops) {
        // A downtrained link must not lower the ceiling. In a virtual machine, the link's other end is hidden.
        if (hop.best.known() && !platform.is_virtual) {
            hop.now = hop.best;
        }
        const std::string& address = hop.device->address.text();
        const std::string key = hop.port != nullptr ? hop.port->address.text() : address.substr(0, address.rfind('.'));
        if (hop.payload_gbps() > 0 && std::ranges::count(limits.links, key, &Limit::key) == 0) {
            limits.links.push_back({key, hop.payload_gbps(), hop.under_load().text() + " at " + address,
                                    contains(crossed_twice, hop.device) ? 2U : 1U});
        }
    }
}

}  // namespace

EndLimits limits_at(const Snapshot& snapshot, const Pair& pair, BufferPlace place,
                    std::optional<BufferPlace> loopback) {
    const Platform& platform = snapshot.platform;
    const Nic& nic = pair.nic;
    if (port_payload_gbps(nic) == 0) {
        return {};
    }
    const auto* details = snapshot.devices.find(nic.port.value());
    const Bond bond = details != nullptr ? details->bond.value_or(Bond()) : Bond();
    EndLimits limits{
        .links = {{port_key(snapshot, nic), port_payload_gbps(nic), fmt::format("the {:g} Gb/s port", nic.port_gbps)}},
        .is_distant = place == BufferPlace::gpu && pair.distance >= Distance::host_bridge,
        .memory_crossings = (place != BufferPlace::gpu ? 1U : 0U) + (loopback == BufferPlace::host ? 1U : 0U),
        .min_streams = bond.balances ? static_cast<uint32_t>(bond.members.size()) : 1};
    if (place == BufferPlace::gpu) {
        add_links(limits, platform, hops_between(platform, pair));
    }
    // The GPU accesses pinned memory over its own links. In a loopback, the adapter's traffic can share them.
    if (place == BufferPlace::pinned_host && !platform.gb10 && !pair.gpu.integrated && !is_below_grace(pair.to_gpu)) {
        add_links(limits, platform, hops_along(platform, pair.to_gpu), loopback ? nic.route : PciRoute());
    }
    if (limits.memory_crossings > 0) {
        add_links(limits, platform, hops_along(platform, nic.route));
    }
    return limits;
}

}  // namespace peermem
