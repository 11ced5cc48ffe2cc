#pragma once

#include "os/deadline.hpp"

namespace peermem {

// A limit on the time without progress. Time during which this process was suspended, as after Ctrl-Z or in a frozen
// container, does not count. A suspension is detected as a gap between calls, so call expired() about once a second.
class Watchdog {
public:
    using Clock = Deadline::Clock;

    explicit Watchdog(Clock::duration limit, Clock::time_point now = Clock::now()) : limit_(limit), last_poll_(now) {}

    bool expired(Clock::time_point now = Clock::now()) {
        const auto gap = now - last_poll_;
        last_poll_ = now;
        if (gap > max_gap) {
            saw_suspension_ = true;
        } else {
            idle_ += gap;
        }
        return idle_ >= limit_;
    }

    void note_progress(Clock::time_point now = Clock::now()) {
        expired(now);
        idle_ = {};
    }

    [[nodiscard]] bool saw_suspension() const { return saw_suspension_; }

private:
    static constexpr std::chrono::seconds max_gap{4};

    Clock::duration limit_;
    Clock::time_point last_poll_;
    Clock::duration idle_{};
    bool saw_suspension_ = false;
};

}  // namespace peermem
