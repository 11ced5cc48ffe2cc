#include "protocol/addressing.hpp"

#include <algorithm>
#include <bit>

#include "os/ranges.hpp"

namespace peermem {
namespace {

// Zero for an empty entry.
int preference(const Gid& gid) {
    if (gid.is_empty()) {
        return 0;
    }
    if (gid.kind == GidKind::infiniband) {
        return 1;
    }
    const int reach = gid.address.is_link_local() ? 1 : 2 + (gid.address.is_ipv4() ? 1 : 0);
    return reach + (gid.kind == GidKind::roce_v2 ? 3 : 0);
}

unsigned common_bits(const IpAddress& one, const IpAddress& other) {
    unsigned bits = 0;
    for (size_t i = 0; i < one.bytes.size() && bits == 8 * i; ++i) {
        bits += static_cast<unsigned>(std::countl_zero(static_cast<uint8_t>(one.bytes[i] ^ other.bytes[i])));
    }
    return bits;
}

constexpr uint16_t full_member = PartitionKey::full_member;

}  // namespace

std::optional<Gid> choose_gid(std::span<const Gid> table) {
    std::optional<Gid> best;
    for (const auto& gid : table) {
        if (preference(gid) > (best ? preference(*best) : 0)) {
            best = gid;
        }
    }
    return best;
}

std::optional<uint16_t> choose_pkey_index(std::span<const uint16_t> table) {
    for (size_t index = 0; index < table.size(); ++index) {
        if (table[index] > full_member) {
            return static_cast<uint16_t>(index);
        }
    }
    return std::nullopt;
}

void narrow(ConnectionInfo& info, const Preferences& preferences) {
    const bool has_the_jobs = info.is_ethernet && std::ranges::any_of(info.gids, [&](const Gid& gid) {
                                  return gid.index == preferences.job_gid_index;
                              });
    const auto wanted = !preferences.gid_index && has_the_jobs ? preferences.job_gid_index : preferences.gid_index;
    std::erase_if(info.gids, [&](const Gid& gid) { return gid.index != wanted.value_or(gid.index); });
    for (auto& pkey : info.pkeys) {
        pkey = pkey == (preferences.pkey.value_or(pkey) | full_member) ? pkey : 0;
    }
    // Most of the table is empty.
    while (!info.pkeys.empty() && info.pkeys.back() <= full_member) {
        info.pkeys.pop_back();
    }
    info.mtu = std::min(info.mtu, preferences.mtu.value_or(info.mtu));
}

bool agree_on_ece(const ConnectionInfo& first, const ConnectionInfo& second) {
    return first.ece && second.ece && first.ece->vendor == second.ece->vendor;
}

Negotiation negotiate(const ConnectionInfo& first, const ConnectionInfo& second) {
    if (first.is_ethernet != second.is_ethernet) {
        return {"one port is InfiniBand, and the other Ethernet"};
    }
    Negotiation agreed{first.gids.empty() || second.gids.empty() ? "that entry of the GID table is empty"
                                                                 : "the two ports have no GIDs of the same type"};
    std::pair best{0, 0U};
    for (const auto& one : first.gids) {
        for (const auto& other : second.gids) {
            // Of several addresses, those that have most in common are the ones in one subnet.
            const std::pair worth{preference(one), common_bits(one.address, other.address)};
            if (worth.first > 0 && one.kind == other.kind && worth.first == preference(other) && worth > best) {
                best = worth;
                agreed = {"", {one.index, other.address}, {other.index, one.address}};
            }
        }
    }
    agreed.first.mtu = agreed.second.mtu = std::min(first.mtu, second.mtu);
    const auto shared = std::ranges::find_if(
        first.pkeys, [&](uint16_t pkey) { return pkey > full_member && contains(second.pkeys, pkey); });
    if (shared == first.pkeys.end()) {
        return {"the two ports are not full members of a common partition"};
    }
    agreed.first.pkey_index = static_cast<uint16_t>(shared - first.pkeys.begin());
    agreed.second.pkey_index =
        static_cast<uint16_t>(std::find(second.pkeys.begin(), second.pkeys.end(), *shared) - second.pkeys.begin());
    return agreed;
}

}  // namespace peermem
