#pragma once

// What is transferred over each connection.

#include "protocol/endpoint.hpp"

namespace peermem {

struct Workload {
    std::vector<Step> steps;
    Layout layout;
    // For each step. It ends at whichever comes first.
    std::chrono::milliseconds time{};
    uint64_t passes = 0;
    bool in_software = false;

    [[nodiscard]] bool is_timed() const { return passes == UINT64_MAX; }
    // `gbps` is the rate of the step before, if there was one.
    [[nodiscard]] Task task(uint32_t endpoint, Step step, Seed seed, double gbps = 0) const;
};

// A WRITE and a READ each way, of this much: both ends together fit under a memlock limit of 8 MiB.
inline constexpr uint32_t proof_bytes = 2U << 20;
Workload quick_proof();

struct MeasureOptions {
    std::vector<Operation> operations{Operation::write};
    std::vector<Direction> directions{Direction::out, Direction::in};
    std::vector<uint32_t> sizes{Step().size};
    bool latency = false;
    // Of all measurements together.
    std::optional<std::chrono::milliseconds> duration;
    uint32_t streams = 0;
};

// `batches` of transfers will run it in turn, and share the duration.
Workload measurement(const MeasureOptions& options, size_t batches, bool in_software);
std::chrono::milliseconds time_needed(const MeasureOptions& options, size_t batches);

// "64", "4K" or "1M"; "2:8M" for each doubling between the two; "sweep" for that range. Empty if it is none.
std::vector<uint32_t> parse_sizes(std::string_view text);

}  // namespace peermem
