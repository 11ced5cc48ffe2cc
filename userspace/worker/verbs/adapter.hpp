#pragma once

#include <infiniband/verbs.h>

#include "os/files.hpp"
#include "os/handle.hpp"
#include "transfer/endpoint.hpp"
#include "worker/driver_call.hpp"

namespace peermem {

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

// An open RDMA device. Everything here throws Failure.
class Adapter {
public:
    explicit Adapter(const std::string& name);

    [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
    [[nodiscard]] const ibv_device_attr& limits() const { return limits_; }
    [[nodiscard]] PortInfo read_port(uint8_t number) const;
    [[nodiscard]] Region register_memory(uintptr_t address, size_t size, Ordering ordering) const;
    // `address` is the one by which requests name the byte at `offset`.
    [[nodiscard]] Region register_dma_buf(const Fd& buffer, size_t offset, uintptr_t address, size_t size) const;

private:
    Handle<ibv_context, close_device> context_;
    Handle<ibv_pd, free_domain> domain_;
    ibv_device_attr limits_{};
};

Probe<Port> enumerate_ports();

}  // namespace peermem
