#pragma once

#include <algorithm>
#include <chrono>

namespace peermem {

class Deadline {
public:
    using Clock = std::chrono::steady_clock;

    explicit Deadline(Clock::duration from_now) : end_(Clock::now() + from_now) {}

    [[nodiscard]] Clock::duration remaining() const { return std::max(end_ - Clock::now(), Clock::duration::zero()); }
    [[nodiscard]] bool expired() const { return Clock::now() >= end_; }
    // Returns the earlier of this deadline and `limit` from now.
    [[nodiscard]] Deadline at_most(Clock::duration limit) const { return Deadline(std::min(limit, remaining())); }

private:
    Clock::time_point end_;
};

}  // namespace peermem
