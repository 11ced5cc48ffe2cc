#include "protocol/pattern.hpp"

#include <sys/random.h>

#include <algorithm>
#include <chrono>

namespace peermem {
namespace {

// 2^64 divided by the golden ratio, so that neighbouring words differ in about half of their bits.
constexpr uint64_t golden = 0x9e3779b97f4a7c15;

// The finaliser of SplitMix64.
uint64_t mixed(uint64_t word) {
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
}

// One register of SSE2 or NEON, which every amd64 and arm64 has. Wider ones would only wait for memory.
using Vector [[gnu::aligned(1), gnu::may_alias]] = uint64_t __attribute__((vector_size(16)));
static_assert(alignof(Vector) == 1, "clang ignores the attribute unless it follows the name");
constexpr size_t vectors_per_line = 4;
constexpr size_t line_bytes = vectors_per_line * sizeof(Vector);

// The pattern, a cache line at a time.
struct Line {
    Vector a, b, c, d, stride;

    explicit Line(Pattern pattern)
        : a{pattern.start, pattern.start + pattern.step},
          b(a + 2 * pattern.step),
          c(a + 4 * pattern.step),
          d(a + 6 * pattern.step),
          stride{8 * pattern.step, 8 * pattern.step} {}

    void advance() {
        a += stride;
        b += stride;
        c += stride;
        d += stride;
    }
};

uint8_t byte_at(Pattern pattern, size_t offset) {
    return static_cast<uint8_t>(pattern.from(offset).start >> (offset % sizeof(uint64_t) * 8));
}

bool lines_are_right(const uint8_t* bytes, size_t lines, Pattern pattern) {
    const auto* at = reinterpret_cast<const Vector*>(bytes);
    Vector wrong{};
    Line line(pattern);
    for (; lines > 0; --lines, at += vectors_per_line, line.advance()) {
        wrong |= ((at[0] ^ line.a) | (at[1] ^ line.b)) | ((at[2] ^ line.c) | (at[3] ^ line.d));
    }
    return (wrong[0] | wrong[1]) == 0;
}

}  // namespace

Seed fresh_seed() {
    // Just after boot the kernel has no random bytes yet. The clock is fresh enough, and never waits.
    uint64_t random = 0;
    std::ignore = getrandom(&random, sizeof(random), GRND_NONBLOCK);
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    return Seed{mixed(random + static_cast<uint64_t>(now))};
}

Pattern Pattern::of(Seed seed, uint64_t stream, uint64_t pass) {
    return {mixed(mixed(static_cast<uint64_t>(seed) + stream * golden) + pass * golden), golden};
}

void add_mismatch(std::optional<Mismatch>& total, const std::optional<Mismatch>& part, uint64_t offset) {
    if (part) {
        const Mismatch before = total.value_or(Mismatch{UINT64_MAX, 0, 0});
        total = {std::min(before.first, offset + part->first), std::max(before.last, offset + part->last),
                 before.count + part->count};
    }
}

void fill_pattern(std::span<uint8_t> bytes, Pattern pattern) {
    auto* at = reinterpret_cast<Vector*>(bytes.data());
    Line line(pattern);
    for (size_t lines = bytes.size() / line_bytes; lines > 0; --lines, at += vectors_per_line, line.advance()) {
        at[0] = line.a;
        at[1] = line.b;
        at[2] = line.c;
        at[3] = line.d;
    }
    for (size_t offset = bytes.size() / line_bytes * line_bytes; offset < bytes.size(); ++offset) {
        bytes[offset] = byte_at(pattern, offset);
    }
}

std::optional<Mismatch> check_pattern(std::span<const uint8_t> bytes, Pattern pattern) {
    constexpr size_t block_bytes = size_t{16} << 10;
    std::optional<Mismatch> mismatch;
    for (size_t block = 0; block < bytes.size(); block += block_bytes) {
        const size_t end = std::min(block + block_bytes, bytes.size());
        const size_t lines = (end - block) / line_bytes;
        const bool right = lines_are_right(&bytes[block], lines, pattern.from(block));
        bool located = false;
        for (size_t offset = right ? block + lines * line_bytes : block; offset < end; ++offset) {
            if (bytes[offset] != byte_at(pattern, offset)) {
                add_mismatch(mismatch, Mismatch{0, 0, 1}, offset);
                located = true;
            }
        }
        // Bytes that land after their completion were wrong at the first look, and are right at the second.
        if (!right && !located) {
            add_mismatch(mismatch, Mismatch{0, end - block - 1, 0}, block);
        }
    }
    return mismatch;
}

}  // namespace peermem
