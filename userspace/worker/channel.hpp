#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "os/line_channel.hpp"
#include "protocol/messages.hpp"
#include "worker/engine/stream.hpp"

namespace peermem {

// The worker's end of its standard streams. A thread of its own listens, so that the process ends
// with its channel and shows that it lives, even while a driver call hangs.
class Channel {
public:
    // Never destroyed, since that thread never ends.
    static Channel& open();

    // Nothing once the channel has ended.
    std::optional<Request> next();
    void send(const Reply& reply);
    Signals& signals_of(uint32_t endpoint) { return signals_.at(endpoint); }

private:
    Channel();
    [[noreturn]] void listen();
    void accept(std::string_view line);

    LineChannel lines_;
    std::mutex output_lock_;
    std::mutex lock_;
    std::condition_variable changed_;
    std::deque<Request> requests_;
    bool ended_ = false;
    std::atomic<bool> is_busy_{};
    std::array<Signals, max_endpoints> signals_;
};

// Prints the reason and exits at once, without waiting for threads that a driver may hold.
[[noreturn]] void die(const std::string& reason, int status = 2);

}  // namespace peermem
