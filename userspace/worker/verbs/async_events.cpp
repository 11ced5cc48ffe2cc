#include "worker/verbs/async_events.hpp"

#include <poll.h>

#include "worker/driver_call.hpp"

namespace peermem {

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

}  // namespace peermem
