#include "link/subnets.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "os/ranges.hpp"

namespace peermem {

// NVIDIA's playbook for two Sparks also starts at 192.168.100.0.
const std::vector<IpAddress>& candidate_subnets() {
    static const auto candidates = [] {
        constexpr uint32_t starts[]{0xc0a86400, 0xac1f6400, 0x0afe6400};
        constexpr uint32_t subnets_of_each = 155;
        std::vector<IpAddress> subnets;
        for (const uint32_t start : starts) {
            for (uint32_t index = 0; index < subnets_of_each; ++index) {
                subnets.push_back(IpAddress::from_ipv4(htonl(start + (index << 8))));
            }
        }
        return subnets;
    }();
    return candidates;
}

IpAddress link_subnet_of(IpAddress address) {
    static_assert(link_prefix == 24);
    address.bytes.back() = 0;
    return address;
}

bool overlaps_a_route(const LinkSurvey& survey, const IpAddress& subnet) {
    return std::ranges::any_of(survey.routes, [&](const InterfaceAddress& route) {
        const auto prefix = std::min<uint8_t>(route.prefix, IpAddress::bits_before_ipv4 + link_prefix);
        // A VPN covers everything with two halves. Like the default route, they give way to any subnet.
        return prefix >= IpAddress::bits_before_ipv4 + 8 &&
               InterfaceAddress{route.address, prefix}.subnet() == InterfaceAddress{subnet, prefix}.subnet();
    });
}

const KnownHost* known_host_in(const LinkSurvey& survey, const IpAddress& subnet) {
    return find_first(survey.known_hosts, [&](const KnownHost& it) { return link_subnet_of(it.address) == subnet; });
}

}  // namespace peermem
