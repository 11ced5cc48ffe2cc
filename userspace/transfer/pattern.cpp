#include "transfer/pattern.hpp"

#include <sys/random.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <tuple>

namespace peermem {
namespace {

// The finaliser of SplitMix64. It is a bijection, so no two words of a buffer are equal.
uint64_t word_at(Seed seed, uint64_t index) {
    uint64_t word = static_cast<uint64_t>(seed) + index * 0x9e3779b97f4a7c15;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
}

}  // namespace

Seed fresh_seed() {
    // Just after boot the kernel has no random bytes yet. The clock is fresh enough, and never waits.
    uint64_t random = 0;
    std::ignore = getrandom(&random, sizeof(random), GRND_NONBLOCK);
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    return Seed{word_at(Seed{random}, static_cast<uint64_t>(now))};
}

void fill_pattern(std::span<uint8_t> bytes, Seed seed) {
    const size_t whole = bytes.size() / sizeof(uint64_t);
    for (size_t index = 0; index < whole; ++index) {
        const uint64_t word = word_at(seed, index);
        std::memcpy(&bytes[index * sizeof(word)], &word, sizeof(word));
    }
    uint64_t tail = word_at(seed, whole);
    for (auto& byte : bytes.subspan(whole * sizeof(uint64_t))) {
        byte = static_cast<uint8_t>(tail);
        tail >>= 8;
    }
}

std::optional<Mismatch> compare(std::span<const uint8_t> expected, std::span<const uint8_t> found) {
    if (std::equal(expected.begin(), expected.end(), found.begin())) {
        return std::nullopt;
    }
    Mismatch mismatch;
    for (size_t i = 0; i < expected.size(); ++i) {
        if (expected[i] != found[i]) {
            mismatch.first = mismatch.count++ == 0 ? i : mismatch.first;
            mismatch.last = i;
        }
    }
    return mismatch;
}

}  // namespace peermem
