#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace peermem {

enum class Seed : uint64_t {};

// Unpredictable, so that bytes left by an earlier transfer or run cannot pass for this one's.
Seed fresh_seed();

// Word i, of eight bytes, is start + i * step. The step is odd, so no two words are equal.
struct Pattern {
    uint64_t start = 0;
    uint64_t step = 1;

    static Pattern of(Seed seed, uint64_t stream, uint64_t pass);
    // Every bit differs.
    [[nodiscard]] Pattern inverted() const { return {~start, 0 - step}; }
    // The offset must be a multiple of eight.
    [[nodiscard]] Pattern from(uint64_t offset) const { return {start + offset / sizeof(step) * step, step}; }
};

struct Mismatch {
    uint64_t first = 0;
    uint64_t last = 0;
    uint64_t count = 0;

    bool operator==(const Mismatch&) const = default;
};

// Adds the mismatch of a part that begins at `offset`.
void add_mismatch(std::optional<Mismatch>& total, const std::optional<Mismatch>& part, uint64_t offset);

void fill_pattern(std::span<uint8_t> bytes, Pattern pattern);
std::optional<Mismatch> check_pattern(std::span<const uint8_t> bytes, Pattern pattern);

}  // namespace peermem
