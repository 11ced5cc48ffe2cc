#include "worker/verbs/adapter.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <span>
#include <vector>

#include "machine/net/rdma_resources.hpp"
#include "machine/pci/pci_sysfs.hpp"
#include "os/ranges.hpp"
#include "protocol/addressing.hpp"
#include "worker/driver_call.hpp"
#include "worker/failure.hpp"
#include "worker/verbs/extensions.hpp"

namespace peermem {
namespace {

class DeviceList {
public:
    [[nodiscard]] std::span<ibv_device*> devices() const { return {list_.get(), static_cast<size_t>(count_)}; }

private:
    int count_ = 0;
    Handle<ibv_device*, ibv_free_device_list> list_{PEERMEM_DRIVER_CALL(ibv_get_device_list, &count_)};
};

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

ibv_port_attr query_port(ibv_context* context, uint8_t number) {
    ibv_port_attr attributes{};
    check_call("ibv_query_port", PEERMEM_DRIVER_CALL(ibv_query_port, context, number, &attributes));
    return attributes;
}

QueuePairCounts count_queue_pairs() {
    const DriverCall call("RDMA_NLDEV_CMD_RES_GET");
    return read_queue_pair_counts();
}

unsigned access_for(Ordering ordering) {
    constexpr unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    return ordering == Ordering::relaxed ? access | IBV_ACCESS_RELAXED_ORDERING : access;
}

}  // namespace

void AsyncEvents::read(ibv_context* context) {
    pollfd waiting{context->async_fd, POLLIN, 0};
    ibv_async_event event{};
    while (poll(&waiting, 1, 0) > 0 && PEERMEM_DRIVER_CALL(ibv_get_async_event, context, &event) == 0) {
        // The kernel also sends this when the driver is unbound, or resets the adapter.
        is_fatal_ = is_fatal_ || event.event_type == IBV_EVENT_DEVICE_FATAL;
        if (event.event_type == IBV_EVENT_PORT_ERR) {
            ports_down_.insert(event.element.port_num);
            ports_that_went_down_.insert(event.element.port_num);
        } else if (event.event_type == IBV_EVENT_PORT_ACTIVE) {
            ports_down_.erase(event.element.port_num);
        }
        ibv_ack_async_event(&event);
    }
}

AdapterEvent AsyncEvents::worst(uint8_t port) const {
    if (is_fatal_) {
        return AdapterEvent::fatal;
    }
    return ports_that_went_down_.contains(port) ? AdapterEvent::link_down : AdapterEvent::none;
}

std::optional<PciAddress> pci_function_of(const std::string& name) {
    const fs::path devices = "/sys/class/infiniband";
    return contains(list_directory(devices), name) ? pci_function_above(devices / name / "device") : std::nullopt;
}

Adapter::Adapter(const std::string& name) : pci_function_(pci_function_of(name)) {
    const DeviceList list;
    errno = ENODEV;
    for (auto* device : list.devices()) {
        if (name == ibv_get_device_name(device)) {
            context_.reset(PEERMEM_DRIVER_CALL(ibv_open_device, device));
        }
    }
    check_call("ibv_open_device", context_.get());
    domain_.reset(check_call("ibv_alloc_pd", PEERMEM_DRIVER_CALL(ibv_alloc_pd, context_.get())));
    check_call("ibv_query_device_ex", PEERMEM_DRIVER_CALL(ibv_query_device_ex, context_.get(), nullptr, &attributes_));
}

bool Adapter::lacks_paging_for_dma_buf() const {
    constexpr uint32_t mellanox_oui = 0x02c9;
    return limits().vendor_id == mellanox_oui && (attributes_.odp_caps.general_caps & IBV_ODP_SUPPORT) == 0;
}

Region Adapter::register_memory(uintptr_t address, size_t size, Ordering ordering) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a GPU address is never a valid host pointer.
    auto* start = reinterpret_cast<void*>(address);
    return Region(check_call(
        "ibv_reg_mr", PEERMEM_DRIVER_CALL(ibv_reg_mr_iova2, domain(), start, size, address, access_for(ordering))));
}

Region Adapter::register_dma_buf(const Fd& buffer, size_t offset, uintptr_t address, size_t size) const {
    const auto access = static_cast<int>(access_for(Ordering::relaxed));
    return Region(check_call("ibv_reg_dmabuf_mr", PEERMEM_DRIVER_CALL(ibv_reg_dmabuf_mr, domain(), offset, size,
                                                                      address, buffer.get(), access)));
}

Region Adapter::register_data_direct(const Fd& buffer, size_t offset, uintptr_t address, size_t size) const {
    const auto access = static_cast<int>(access_for(Ordering::relaxed));
    return Region(check_call("mlx5dv_reg_dmabuf_mr",
                             register_for_data_direct(domain(), offset, size, address, buffer.get(), access)));
}

std::shared_ptr<const Adapter> Adapters::open(const std::string& name) {
    if (!open_.contains(name)) {
        open_.emplace(name, OpenAdapter{std::make_shared<Adapter>(name)});
    }
    return open_.at(name).adapter;
}

AdapterEvent Adapters::event_of(const DeviceRef& device) {
    const auto found = open_.find(device.nic);
    if (found == open_.end()) {
        return AdapterEvent::none;
    }
    auto& [adapter, events] = found->second;
    events.read(adapter->context());
    return events.worst(device.port);
}

void Adapters::start_transfers() {
    states_.clear();
    for (auto& [name, open] : open_) {
        open.events.read(open.adapter->context());
        open.events.forget_recovered_links();
    }
}

std::vector<PciAddress> Adapters::pci_functions_of(const DeviceRef& device) const {
    std::vector<PciAddress> functions;
    if (const auto found = open_.find(device.nic); found != open_.end()) {
        const Adapter& adapter = *found->second.adapter;
        for (const auto& function :
             {adapter.pci_function(), device.data_direct ? data_direct_function(adapter.context()) : std::nullopt}) {
            if (function) {
                functions.push_back(*function);
            }
        }
    }
    return functions;
}

PortInfo Adapters::read_port(const Adapter& adapter, uint8_t number, const Preferences& preferences) {
    ibv_context* context = adapter.context();
    const std::string name = ibv_get_device_name(context->device);
    const auto not_ready = [&](PortState state, const std::string& detail) {
        return PortInfo{{name, number, state, detail}, {}};
    };
    if (context->device->transport_type != IBV_TRANSPORT_IB) {
        return not_ready(PortState::unsupported, port_problem::other_transport);
    }
    if (!states_.contains({name, number})) {
        states_[{name, number}] = query_port(context, number);
    }
    const ibv_port_attr& attributes = states_.at({name, number});
    if (attributes.state != IBV_PORT_ACTIVE) {
        return not_ready(PortState::down,
                         attributes.state == IBV_PORT_INIT ? port_problem::no_subnet_manager : port_problem::no_link);
    }
    PortTables& tables = tables_.try_emplace({name, number}, context, number, attributes).first->second;
    tables.read_pkeys(context, preferences);
    ConnectionInfo info;
    info.is_ethernet = attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    info.needs_global_route = info.is_ethernet || (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
    info.lid = attributes.lid;
    info.mtu = static_cast<uint16_t>(128U << attributes.active_mtu);
    info.gids = tables.gids();
    info.pkeys = tables.pkeys();
    const ibv_device_attr& limits = adapter.limits();
    info.max_rd_atomic = static_cast<uint8_t>(std::min({limits.max_qp_rd_atom, limits.max_qp_init_rd_atom, 16}));
    const auto gid = choose_gid(info.gids);
    if (!gid) {
        return not_ready(PortState::no_address,
                         tables.has_foreign_gids() ? port_problem::foreign_gids : port_problem::no_gid);
    }
    if (!choose_pkey_index(info.pkeys)) {
        return not_ready(PortState::no_address, port_problem::no_partition);
    }
    return {{name, number, PortState::ready, describe(*gid, attributes.lid), info.mtu}, info};
}

Probe<Port> Adapters::enumerate_ports() {
    Probe<Port> probe{ProbeState::answered, "", {}};
    const DeviceList list;
    Preferences loopback;
    loopback.is_loopback = true;
    states_.clear();
    const auto counts = list.devices().empty() ? QueuePairCounts() : count_queue_pairs();
    for (auto* device : list.devices()) {
        const std::string name = ibv_get_device_name(device);
        try {
            // The adapter is not kept open, since a host can have hundreds of virtual functions.
            const Adapter adapter(name);
            for (unsigned number = 1; number <= adapter.limits().phys_port_cnt; ++number) {
                Port& port = probe.items.emplace_back(read_port(adapter, static_cast<uint8_t>(number), loopback).port);
                // A port that is down is tested too, so that a missing link is not mistaken for missing dma-buf
                // support.
                port.takes_dma_buf = takes_dma_buf(adapter.domain());
                if (port.state == PortState::ready) {
                    port.data_direct = data_direct_function(adapter.context());
                    port.effective_gbps = effective_gbps(adapter.context(), port.number);
                }
                if (const int limit = adapter.limits().max_qp; limit > 0 && counts.contains(name)) {
                    port.queue_pairs = QueuePairUse{counts.at(name), static_cast<uint64_t>(limit)};
                }
                // Data Direct pins its memory, and needs no paging.
                port.lacks_paging = port.takes_dma_buf && !port.data_direct && adapter.lacks_paging_for_dma_buf();
                port.takes_dma_buf = port.takes_dma_buf && !port.lacks_paging;
            }
        } catch (const Failure& failure) {
            probe.items.push_back({name, 1, PortState::inaccessible, failure.what()});
        }
    }
    return probe;
}

void AdapterWatch::restart() {
    log_.skip_to_end();
    records_.clear();
    adapters_.start_transfers();
}

bool AdapterWatch::has_died(const DeviceRef& device) {
    return adapters_.event_of(device) == AdapterEvent::fatal;
}

void AdapterWatch::explain(Outcome& outcome, const DeviceRef& device) {
    if (outcome.is_ok() || outcome.is_unfinished()) {
        return;
    }
    // Wrong bytes are always reported as a failure.
    if (outcome.stage != Stage::verify) {
        outcome.adapter_event = adapters_.event_of(device);
    }
    std::ranges::move(log_.read_records(), std::back_inserter(records_));
    outcome.kernel_messages = messages_about(adapters_.pci_functions_of(device), records_);
}

}  // namespace peermem
