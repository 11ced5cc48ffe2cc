#pragma once

#include "os/handle.hpp"
#include "protocol/pattern.hpp"

namespace peermem {

// A part of a buffer, which starts at a multiple of 16 bytes.
struct Extent {
    size_t offset = 0;
    size_t length = 0;
};

// Reaches a buffer the way its real user does, and never through the adapter. One serves one thread
// at a time. Both calls have finished when they return, allocate nothing, and throw Failure.
class PatternBuffer : Immovable {
public:
    virtual ~PatternBuffer() = default;

    virtual void fill(Extent extent, Pattern pattern) = 0;
    // Offsets count from the extent's start.
    virtual std::optional<Mismatch> check(Extent extent, Pattern pattern) = 0;
};

class HostPatternBuffer : public PatternBuffer {
public:
    explicit HostPatternBuffer(std::span<uint8_t> buffer) : buffer_(buffer) {}

    void fill(Extent extent, Pattern pattern) override {
        fill_pattern(buffer_.subspan(extent.offset, extent.length), pattern);
    }
    std::optional<Mismatch> check(Extent extent, Pattern pattern) override {
        return check_pattern(buffer_.subspan(extent.offset, extent.length), pattern);
    }

private:
    std::span<uint8_t> buffer_;
};

}  // namespace peermem
