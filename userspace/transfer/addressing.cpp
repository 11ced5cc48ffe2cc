#include "transfer/addressing.hpp"

namespace peermem {
namespace {

// Zero for an empty slot.
int merit(const Gid& gid) {
    if (gid.address.is_unset()) {
        return 0;
    }
    if (gid.kind == GidKind::infiniband) {
        return 1;
    }
    const int reach = gid.address.is_link_local() ? 1 : 2 + (gid.address.is_ipv4() ? 1 : 0);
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
