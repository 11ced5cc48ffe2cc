#pragma once

#include <infiniband/verbs.h>

#include <map>
#include <set>

#include "machine/host/kernel_log.hpp"
#include "os/handle.hpp"
#include "protocol/endpoint.hpp"
#include "protocol/result.hpp"
#include "worker/driver_call.hpp"
#include "worker/verbs/port_tables.hpp"

namespace peermem {

// What an open device has announced about itself and its ports.
class AsyncEvents {
public:
    // Reads the pending events, without waiting.
    void read(ibv_context* context);
    // Links that have come back no longer count. A fatal error lasts as long as the device stays open.
    void forget_recovered_links() { ports_that_went_down_ = ports_down_; }
    [[nodiscard]] AdapterEvent worst(uint8_t port) const;

private:
    bool is_fatal_ = false;
    std::set<int> ports_down_;
    std::set<int> ports_that_went_down_;
};

inline void deregister(ibv_mr* region) {
    PEERMEM_DRIVER_CALL(ibv_dereg_mr, region);
}
inline void free_domain(ibv_pd* domain) {
    PEERMEM_DRIVER_CALL(ibv_dealloc_pd, domain);
}
inline void close_device(ibv_context* context) {
    PEERMEM_DRIVER_CALL(ibv_close_device, context);
}

using Region = Handle<ibv_mr, deregister>;

struct PortInfo {
    Port port;
    // Only the fields that describe the port.
    ConnectionInfo info;
};

// Relaxed writes may overtake each other, but not the completion that follows them.
enum class Ordering { strict, relaxed };

// Absent for a software device, and for a name that no device has.
std::optional<PciAddress> pci_function_of(const std::string& name);

// An open RDMA device. Everything here throws Failure.
class Adapter {
public:
    explicit Adapter(const std::string& name);

    [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
    [[nodiscard]] const ibv_device_attr& limits() const { return attributes_.orig_attr; }
    // Absent for a software device.
    [[nodiscard]] const std::optional<PciAddress>& pci_function() const { return pci_function_; }
    // mlx5 accepts a dma-buf at first, and then cannot register it without on-demand paging.
    [[nodiscard]] bool lacks_paging_for_dma_buf() const;
    [[nodiscard]] ibv_context* context() const { return context_.get(); }
    [[nodiscard]] Region register_memory(uintptr_t address, size_t size, Ordering ordering) const;
    // `address` is the one by which requests name the byte at `offset`.
    [[nodiscard]] Region register_dma_buf(const Fd& buffer, size_t offset, uintptr_t address, size_t size) const;
    // The same through the Data Direct function. The range must start at a page.
    [[nodiscard]] Region register_data_direct(const Fd& buffer, size_t offset, uintptr_t address, size_t size) const;

private:
    Handle<ibv_context, close_device> context_;
    Handle<ibv_pd, free_domain> domain_;
    ibv_device_attr_ex attributes_{};
    std::optional<PciAddress> pci_function_;
};

// Keeps devices open and their ports' tables read from one transfer to the next. Everything here throws Failure.
class Adapters {
public:
    Probe<Port> enumerate_ports();
    std::shared_ptr<const Adapter> open(const std::string& name);
    // Ports' states are read anew after this, and links that have come back no longer count as lost.
    void start_transfers();
    PortInfo read_port(const Adapter& adapter, uint8_t number, const Preferences& preferences);

    // These two report nothing for a device that is not open.
    AdapterEvent event_of(const DeviceRef& device);
    // The PCI functions that perform the device's DMA.
    std::vector<PciAddress> pci_functions_of(const DeviceRef& device) const;

private:
    struct OpenAdapter {
        std::shared_ptr<const Adapter> adapter;
        AsyncEvents events{};
    };

    std::map<std::string, OpenAdapter> open_;
    std::map<std::pair<std::string, uint8_t>, PortTables> tables_;
    // On InfiniBand each query is five firmware commands.
    std::map<std::pair<std::string, uint8_t>, ibv_port_attr> states_;
};

// Tells what the adapters and the kernel have reported while a transfer ran. A failed completion or a timeout looks the
// same whether the GPU's path is blocked or the adapter has died.
class AdapterWatch {
public:
    explicit AdapterWatch(Adapters& adapters) : adapters_(adapters) {}

    // What came before this call explains no later failure.
    void restart();
    [[nodiscard]] bool has_died(const DeviceRef& device);
    void explain(Outcome& outcome, const DeviceRef& device);

private:
    Adapters& adapters_;
    KernelLog log_{"/"};
    std::vector<KernelRecord> records_;
};

}  // namespace peermem
