#include "topology/ceiling.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "topology/gb10.hpp"

namespace peermem {
namespace {

Link lesser(Link one, Link other) {
    return {std::min(one.generation, other.generation), std::min(one.width, other.width)};
}

bool has_link_above(const PciRoute& route, size_t index) {
    const PortKind kind = route[index]->kind;
    // Port types are unreadable without root, but downstream and upstream ports alternate.
    return index + 1 == route.size() || kind == PortKind::upstream || (kind == PortKind::unknown && index % 2 == 1);
}

Hop hop_into(const Platform& platform, const PciFunction* port, const PciFunction* device) {
    Hop hop{port, device, device->link_now, device->link_capable};
    if (port != nullptr) {
        // A virtual function has no link registers of its own.
        if (port->link_now.known()) {
            hop.now = hop.now.known() ? lesser(hop.now, port->link_now) : port->link_now;
        }
        hop.best = lesser(hop.best, port->link_capable);
    }
    if (platform.gb10 && device->is_adapter()) {
        // Firmware that trains this link at x2 can also report x2 as its capability.
        hop.best = gb10::adapter_link;
    }
    return hop;
}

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

Link Hop::under_load() const {
    return device->is_gpu() ? Link{std::max(best.generation, now.generation), now.width} : now;
}

double Hop::payload_gbps() const {
    return link_payload_gbps(under_load(), device->max_payload);
}

double link_payload_gbps(Link link, uint16_t max_payload) {
    // A packet's header, sequence number, checksum and framing; then acknowledgements and flow control.
    constexpr double packet_overhead = 24;
    constexpr double link_efficiency = 0.98;
    const double payload = max_payload > 0 ? max_payload : 256;
    return link.gbps() * payload / (payload + packet_overhead) * link_efficiency;
}

std::vector<Hop> hops_along(const Platform& platform, const PciRoute& route, size_t first) {
    std::vector<Hop> hops;
    for (size_t i = first; i < route.size(); ++i) {
        if (platform.is_virtual ? i + 1 == route.size() : has_link_above(route, i) && !is_inner_pex_switch(route, i)) {
            hops.push_back(hop_into(platform, i > 0 && !platform.is_virtual ? route[i - 1] : nullptr, route[i]));
        }
    }
    return hops;
}

std::vector<Hop> hops_between(const Platform& platform, const Pair& pair) {
    // A GPU without GPUDirect has no part in the transfer's PCIe path.
    const bool direct = pair.gpu.has_gpudirect();
    auto hops = hops_along(platform, pair.to_nic, direct ? pair.shared : 0);
    for (const auto& hop : direct ? hops_along(platform, pair.to_gpu, pair.shared) : std::vector<Hop>()) {
        // Grace reaches its GPU over NVLink, and the PCIe link of one lane beside that carries no data.
        if (hop.best.width != 1) {
            hops.push_back(hop);
        }
    }
    return hops;
}

double wire_payload_gbps(double gbps, uint16_t mtu, bool is_ethernet) {
    // Headers and checksums of one packet, and on Ethernet also the preamble and the gap.
    const double overhead = is_ethernet ? 82 : 30;
    return gbps * mtu / (mtu + overhead);
}

double port_payload_gbps(const Nic& nic) {
    const uint16_t mtu = nic.port && nic.port->mtu > 0 ? nic.port->mtu : max_rdma_mtu;
    return nic.route.empty() ? 0 : wire_payload_gbps(nic.port_gbps, mtu, nic.is_ethernet);
}

Ceiling ceiling_of(const Platform& platform, const Pair& pair) {
    Ceiling ceiling;
    if (pair.nic.route.empty()) {
        return ceiling;
    }
    const auto limit = [&](double gbps, std::string what, const PciFunction* device) {
        if (gbps > 0 && (ceiling.gbps == 0 || gbps < ceiling.gbps)) {
            ceiling = {gbps, std::move(what), device};
        }
    };
    limit(port_payload_gbps(pair.nic), fmt::format("the {:g} Gb/s port", pair.nic.port_gbps), nullptr);
    for (const auto& hop : hops_between(platform, pair)) {
        limit(hop.payload_gbps(), hop.under_load().text() + " at " + hop.device->address.text(), hop.device);
    }
    return ceiling;
}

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
