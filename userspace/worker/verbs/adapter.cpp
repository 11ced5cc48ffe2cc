#include "worker/verbs/adapter.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "transfer/addressing.hpp"
#include "worker/failure.hpp"

namespace peermem {
namespace {

class DeviceList {
public:
    [[nodiscard]] std::span<ibv_device*> devices() const { return {list_.get(), static_cast<size_t>(count_)}; }

private:
    int count_ = 0;
    Handle<ibv_device*, ibv_free_device_list> list_{PEERMEM_DRIVER_CALL(ibv_get_device_list, &count_)};
};

std::vector<Gid> read_gids(ibv_context* context, uint8_t port, int length) {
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

std::vector<uint16_t> read_pkeys(ibv_context* context, uint8_t port, int length) {
    std::vector<uint16_t> table;
    __be16 key = 0;
    for (int index = 0;
         index < std::min(length, 1024) && PEERMEM_DRIVER_CALL(ibv_query_pkey, context, port, index, &key) == 0;
         ++index) {
        table.push_back(ntohs(key));
    }
    return table;
}

std::string describe(const Gid& gid, uint16_t lid) {
    if (gid.kind == GidKind::infiniband) {
        return fmt::format("InfiniBand, LID {}", lid);
    }
    return fmt::format("RoCE v{}, GID {} ({})", gid.kind == GidKind::roce_v2 ? 2 : 1, gid.index, gid.address.text());
}

// NCCL's own test: a driver that has the verb objects to the descriptor instead.
bool takes_dma_buf(ibv_pd* domain) {
    errno = 0;
    const Region never(PEERMEM_DRIVER_CALL(ibv_reg_dmabuf_mr, domain, 0, 0, 0, -1, 0));
    return errno != EOPNOTSUPP && errno != EPROTONOSUPPORT;
}

unsigned access_for(Ordering ordering) {
    constexpr unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    return ordering == Ordering::relaxed ? access | IBV_ACCESS_RELAXED_ORDERING : access;
}

}  // namespace

Adapter::Adapter(const std::string& name) {
    const DeviceList list;
    errno = ENODEV;
    for (auto* device : list.devices()) {
        if (name == ibv_get_device_name(device)) {
            context_.reset(PEERMEM_DRIVER_CALL(ibv_open_device, device));
        }
    }
    if (!context_) {
        throw Failure::refused("ibv_open_device", errno);
    }
    domain_.reset(PEERMEM_DRIVER_CALL(ibv_alloc_pd, context_.get()));
    if (!domain_) {
        throw Failure::refused("ibv_alloc_pd", errno);
    }
    if (const int error = PEERMEM_DRIVER_CALL(ibv_query_device, context_.get(), &limits_)) {
        throw Failure::refused("ibv_query_device", error);
    }
}

PortInfo Adapter::read_port(uint8_t number) const {
    const auto not_ready = [&](PortState state, const std::string& detail) {
        return PortInfo{{ibv_get_device_name(context_->device), number, state, detail}, {}};
    };
    if (context_->device->transport_type != IBV_TRANSPORT_IB) {
        return not_ready(PortState::unsupported, port_problem::other_transport);
    }
    ibv_port_attr attributes{};
    if (const int error = PEERMEM_DRIVER_CALL(ibv_query_port, context_.get(), number, &attributes)) {
        throw Failure::refused("ibv_query_port", error);
    }
    if (attributes.state != IBV_PORT_ACTIVE) {
        return not_ready(PortState::down,
                         attributes.state == IBV_PORT_INIT ? port_problem::no_subnet_manager : port_problem::no_link);
    }
    ConnectionInfo info;
    info.is_ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    info.needs_global_route = info.is_ethernet || (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
    info.lid = attributes.lid;
    info.mtu = static_cast<uint16_t>(128U << attributes.active_mtu);
    info.gids = read_gids(context_.get(), number, attributes.gid_tbl_len);
    info.pkeys = read_pkeys(context_.get(), number, attributes.pkey_tbl_len);
    info.max_rd_atomic = static_cast<uint8_t>(std::min({limits_.max_qp_rd_atom, limits_.max_qp_init_rd_atom, 16}));
    const auto gid = choose_gid(info.gids);
    if (!gid || !choose_pkey_index(info.pkeys)) {
        return not_ready(PortState::no_address, gid ? port_problem::no_partition : port_problem::no_gid);
    }
    return {{ibv_get_device_name(context_->device), number, PortState::ready, describe(*gid, attributes.lid), info.mtu,
             takes_dma_buf(domain())},
            info};
}

Region Adapter::register_memory(uintptr_t address, size_t size, Ordering ordering) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a GPU address is never a valid host pointer.
    auto* start = reinterpret_cast<void*>(address);
    Region region(PEERMEM_DRIVER_CALL(ibv_reg_mr_iova2, domain(), start, size, address, access_for(ordering)));
    if (!region) {
        throw Failure::refused("ibv_reg_mr", errno);
    }
    return region;
}

Region Adapter::register_dma_buf(const Fd& buffer, size_t offset, uintptr_t address, size_t size) const {
    const auto access = static_cast<int>(access_for(Ordering::relaxed));
    Region region(PEERMEM_DRIVER_CALL(ibv_reg_dmabuf_mr, domain(), offset, size, address, buffer.get(), access));
    if (!region) {
        throw Failure::refused("ibv_reg_dmabuf_mr", errno);
    }
    return region;
}

Probe<Port> enumerate_ports() {
    Probe<Port> probe{ProbeState::answered, "", {}};
    const DeviceList list;
    for (auto* device : list.devices()) {
        const std::string name = ibv_get_device_name(device);
        try {
            const Adapter adapter(name);
            for (unsigned number = 1; number <= adapter.limits().phys_port_cnt; ++number) {
                probe.items.push_back(adapter.read_port(static_cast<uint8_t>(number)).port);
            }
        } catch (const Failure& failure) {
            probe.items.push_back({name, 1, PortState::inaccessible, failure.what()});
        }
    }
    return probe;
}

}  // namespace peermem
