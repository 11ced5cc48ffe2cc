#pragma once

// What is transferred over each connection.

#include "protocol/endpoint.hpp"

namespace peermem {

struct Workload {
    std::vector<Step> steps;
    Layout layout;
    // The limits of each step, which ends at whichever is reached first.
    std::chrono::milliseconds time{};
    uint64_t passes = 0;
    bool in_software = false;

    [[nodiscard]] bool is_timed() const { return passes == UINT64_MAX; }
    // `gbps` is the rate of the step before, if there was one.
    [[nodiscard]] Task task(uint32_t endpoint, Step step, Seed seed, double gbps = 0) const;
};

// A quick proof is a WRITE and a READ of this size in each direction. Both ends fit under a memlock limit of 8 MiB.
inline constexpr uint32_t proof_bytes = 2U << 20;
Workload quick_proof();

struct MeasureOptions {
    std::vector<Operation> operations{Operation::write};
    std::vector<Direction> directions{Direction::out, Direction::in};
    std::vector<uint32_t> sizes{Step().size};
    bool latency = false;
    // The total time of all measurements.
    std::optional<std::chrono::milliseconds> duration;
    uint32_t streams = 0;
};

// `batches` is the number of batches that run the workload in turn, and share the duration.
Workload measurement(const MeasureOptions& options, size_t batches, bool in_software);
std::chrono::milliseconds time_needed(const MeasureOptions& options, size_t batches);

// Accepts "64", "4K" or "1M"; "2:8M" for every doubling in that range; or "sweep" for "2:8M". Empty if invalid.
std::vector<uint32_t> parse_sizes(std::string_view text);

}  // namespace peermem
