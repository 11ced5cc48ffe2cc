#pragma once

#include <algorithm>
#include <chrono>

namespace peermem {

class Deadline {
public:
    using Clock = std::chrono::steady_clock;

    explicit Deadline(Clock::duration from_now) : end_(Clock::now() + from_now) {}

    [[nodiscard]] Clock::duration remaining() const { return std::max(end_ - Clock::now(), Clock::duration::zero()); }
    // For a timeout that another process is given, which must not expire before this one.
    [[nodiscard]] std::chrono::seconds outlasting_seconds() const {
        return std::chrono::ceil<std::chrono::seconds>(remaining()) + std::chrono::seconds(1);
    }
    [[nodiscard]] bool expired() const { return Clock::now() >= end_; }
    // Returns the earlier of this deadline and `limit` from now.
    [[nodiscard]] Deadline at_most(Clock::duration limit) const { return Deadline(std::min(limit, remaining())); }

private:
    Clock::time_point end_;
};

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
