#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace peermem {

enum class Seed : uint64_t {};

// Unpredictable, so that bytes left by an earlier transfer or run cannot pass for this one's.
Seed fresh_seed();

// Every byte depends on the seed and on its position.
void fill_pattern(std::span<uint8_t> bytes, Seed seed);

struct Mismatch {
    size_t first = 0;
    size_t last = 0;
    size_t count = 0;
};

// The spans must be of equal size.
std::optional<Mismatch> compare(std::span<const uint8_t> expected, std::span<const uint8_t> found);

}  // namespace peermem
