#pragma once

#include <infiniband/verbs.h>

#include <set>

#include "protocol/result.hpp"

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

}  // namespace peermem
