#include "transfer/addressing.hpp"

#include <netinet/in.h>

#include <cstring>

namespace peermem {
namespace {

// Zero for an empty slot.
int merit(const Gid& gid) {
    in6_addr address{};
    std::memcpy(&address, gid.bytes.data(), sizeof(address));
    if (address.s6_addr32[2] == 0 && address.s6_addr32[3] == 0) {
        return 0;
    }
    if (gid.kind == GidKind::infiniband) {
        return 1;
    }
    const int reach = IN6_IS_ADDR_LINKLOCAL(&address) ? 1 : 2 + (IN6_IS_ADDR_V4MAPPED(&address) ? 1 : 0);
    return reach + (gid.kind == GidKind::roce_v2 ? 3 : 0);
}

}  // namespace

std::optional<Gid> choose_gid(std::span<const Gid> table) {
    std::optional<Gid> best;
    for (const auto& gid : table) {
        if (merit(gid) > (best ? merit(*best) : 0)) {
            best = gid;
        }
    }
    return best;
}

std::optional<uint16_t> choose_pkey_index(std::span<const uint16_t> table) {
    constexpr uint16_t full_member = 0x8000;
    for (size_t index = 0; index < table.size(); ++index) {
        if (table[index] > full_member) {
            return static_cast<uint16_t>(index);
        }
    }
    return std::nullopt;
}

}  // namespace peermem
