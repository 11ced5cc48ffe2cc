#include "machine/net/ip_address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

namespace peermem {
namespace {

constexpr size_t ipv4_start = IpAddress::bits_before_ipv4 / 8;

bool all_zero(const IpAddress& address, size_t first, size_t end) {
    return std::all_of(address.bytes.data() + first, address.bytes.data() + end,
                       [](uint8_t byte) { return byte == 0; });
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
    const std::string terminated(text);
    if (uint32_t ipv4 = 0; inet_pton(AF_INET, terminated.c_str(), &ipv4) == 1) {
        return from_ipv4(ipv4);
    }
    IpAddress address;
    return inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1 ? std::optional(address) : std::nullopt;
}

IpAddress IpAddress::from_ipv4(uint32_t address) {
    IpAddress mapped;
    mapped.bytes[ipv4_start - 2] = mapped.bytes[ipv4_start - 1] = 0xff;
    std::memcpy(&mapped.bytes[ipv4_start], &address, sizeof(address));
    return mapped;
}

std::string IpAddress::text() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(is_ipv4() ? AF_INET : AF_INET6, &bytes[is_ipv4() ? ipv4_start : 0], text.data(), INET6_ADDRSTRLEN);
    return text.data();
}

bool IpAddress::is_ipv4() const {
    return all_zero(*this, 0, ipv4_start - 2) && bytes[ipv4_start - 2] == 0xff && bytes[ipv4_start - 1] == 0xff;
}

bool IpAddress::is_loopback() const {
    return is_ipv4() ? bytes[ipv4_start] == 127 : all_zero(*this, 0, 15) && bytes[15] == 1;
}

bool IpAddress::has_interface_id() const {
    return !all_zero(*this, 8, 16);
}

bool IpAddress::is_unset() const {
    return all_zero(*this, is_link_local() ? 2 : 0, 16);
}

std::string InterfaceAddress::subnet() const {
    IpAddress network = address;
    for (unsigned bit = prefix; bit < IpAddress::bits; ++bit) {
        network.bytes[bit / 8] &= static_cast<uint8_t>(~(0x80U >> (bit % 8)));
    }
    return network.text() + "/" + std::to_string(prefix - (network.is_ipv4() ? IpAddress::bits_before_ipv4 : 0));
}

}  // namespace peermem
