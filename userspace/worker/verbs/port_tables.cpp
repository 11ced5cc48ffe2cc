#include "worker/verbs/port_tables.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "machine/net/network.hpp"
#include "os/ranges.hpp"
#include "protocol/addressing.hpp"
#include "worker/driver_call.hpp"

namespace peermem {
namespace {

std::vector<Gid> query_gids(ibv_context* context, uint8_t port, int length) {
    std::vector<Gid> table;
    for (int index = 0; index < std::min(length, UINT8_MAX + 1); ++index) {
        ibv_gid_entry entry{};
        if (PEERMEM_DRIVER_CALL(ibv_query_gid_ex, context, port, static_cast<uint32_t>(index), &entry, 0) != 0) {
            continue;
        }
        Gid& gid = table.emplace_back();
        gid.index = static_cast<uint8_t>(index);
        if (entry.gid_type != IBV_GID_TYPE_IB) {
            gid.kind = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? GidKind::roce_v2 : GidKind::roce_v1;
        }
        std::copy_n(entry.gid.raw, gid.address.bytes.size(), gid.address.bytes.begin());
    }
    return table;
}

// libibverbs lists the entries of every network namespace. OFED hides the foreign ones in sysfs, and refuses them.
bool drop_hidden(std::vector<Gid>& gids, const fs::path& types) {
    const auto is_hidden = [&](const Gid& gid) { return read_value(types / std::to_string(gid.index)).empty(); };
    return path_exists(types) && std::erase_if(gids, is_hidden) > 0;
}

// Where they are not hidden, a pod with an address of its own must not prove the host's. One without uses the host's,
// as a job would. A link-local entry is made from the hardware address, whether or not the interface has it.
void prefer_own_addresses(std::vector<Gid>& gids, const Network& network) {
    const auto is_own = [&](const Gid& gid) {
        return !gid.address.is_link_local() && std::ranges::any_of(network.interfaces, [&](const Interface& interface) {
            return std::ranges::count(interface.addresses, gid.address, &InterfaceAddress::address) > 0;
        });
    };
    if (std::ranges::any_of(gids, is_own)) {
        std::erase_if(gids, [&](const Gid& gid) { return !gid.address.is_link_local() && !is_own(gid); });
    }
}

}  // namespace

PortTables::PortTables(ibv_context* context, uint8_t port, const ibv_port_attr& attributes)
    : port_(port),
      pkey_slots_(std::min<size_t>(attributes.pkey_tbl_len, 1024)),
      gids_(query_gids(context, port, attributes.gid_tbl_len)) {
    if (attributes.link_layer == IBV_LINK_LAYER_ETHERNET) {
        const fs::path types = fs::path("/sys/class/infiniband") / ibv_get_device_name(context->device) / "ports" /
                               std::to_string(port) / "gid_attrs/types";
        has_foreign_gids_ = drop_hidden(gids_, types);
        prefer_own_addresses(gids_, read_network("/"));
    }
}

void PortTables::read_pkeys(ibv_context* context, const Preferences& preferences) {
    // A subnet manager fills the table from the start, and a partition that is removed leaves a hole.
    constexpr size_t longest_hole = 32;
    const auto has_enough = [&] {
        if (preferences.pkey) {
            return contains(pkeys_, static_cast<uint16_t>(*preferences.pkey | PartitionKey::full_member));
        }
        if (preferences.is_loopback) {
            return choose_pkey_index(pkeys_).has_value();
        }
        return pkeys_.size() > longest_hole && choose_pkey_index(pkeys_) &&
               std::ranges::all_of(std::span(pkeys_).last(longest_hole), [](uint16_t key) {
                   return PartitionKey{0, key}.is_empty();
               });
    };
    __be16 key = 0;
    while (pkeys_.size() < pkey_slots_ && !has_enough() &&
           PEERMEM_DRIVER_CALL(ibv_query_pkey, context, port_, static_cast<int>(pkeys_.size()), &key) == 0) {
        pkeys_.push_back(ntohs(key));
    }
}

}  // namespace peermem
