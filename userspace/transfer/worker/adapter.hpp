#pragma once

#include <infiniband/verbs.h>

#include "os/handle.hpp"
#include "transfer/result.hpp"

namespace peermem {

using Region = Handle<ibv_mr, ibv_dereg_mr>;

// How a port reaches itself.
struct Route {
    ibv_ah_attr address{};
    ibv_mtu mtu = IBV_MTU_1024;
    uint16_t pkey_index = 0;
};

struct PortReading {
    Port port;
    Route route;
};

// An open RDMA device. Everything here throws Failure.
class Adapter {
public:
    explicit Adapter(const std::string& name);

    [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
    [[nodiscard]] const ibv_device_attr& limits() const { return limits_; }
    [[nodiscard]] PortReading read_port(uint8_t number) const;
    [[nodiscard]] Region register_memory(uintptr_t address, size_t size) const;

private:
    Handle<ibv_context, ibv_close_device> context_;
    Handle<ibv_pd, ibv_dealloc_pd> domain_;
    ibv_device_attr limits_{};
};

Survey<Port> survey_ports();

}  // namespace peermem
