#include <array>
#include <random>
#include <vector>

#include "catch.hpp"

extern "C" {
#include "../../kmod/range.h"
}

namespace {

constexpr u64 gpu_page = PEERMEM_GPU_PAGE;
constexpr u64 gib = u64{1} << 30;

std::vector<peermem_run> runs_of(const peermem_range& range, const std::vector<u64>& addresses) {
    std::vector<peermem_run> runs;
    u64 cursor = range.map_start;
    for (peermem_run run{}; peermem_range_next_run(&range, addresses.data(), &cursor, &run);) {
        runs.push_back(run);
    }
    return runs;
}

std::vector<u64> random_mapping(const peermem_range& range, std::mt19937_64& random) {
    const u64 break_every = u64{1} << random() % 18;
    std::vector<u64> addresses(peermem_range_pin_length(&range) / gpu_page);
    u64 next = 0;
    for (auto& address : addresses) {
        address = next == 0 || random() % break_every == 0 ? (random() % (u64{1} << 30) + 1) * gpu_page : next;
        next = address + gpu_page;
    }
    return addresses;
}

// The runs must send every page of the range, and no other, to where the GPU driver mapped it.
bool runs_are_exact_and_fewest(const peermem_range& range, const std::vector<u64>& addresses, u64 page) {
    const auto mapped = [&](u64 at) { return addresses.at((at - range.pin_start) / gpu_page) + at % gpu_page; };
    u64 at = range.map_start;
    peermem_run previous{};
    bool good = true;
    for (const auto& run : runs_of(range, addresses)) {
        good = good && run.length > 0 && run.length % page == 0 && run.length <= gib;
        const bool continues = run.dma_address == previous.dma_address + previous.length;
        good = good && (!continues || (at % gib == 0 && u64{previous.length} + run.length > gib));
        for (u64 offset = 0; offset < run.length; offset += gpu_page - (at + offset) % gpu_page) {
            good = good && run.dma_address + offset == mapped(at + offset);
        }
        at += run.length;
        previous = run;
    }
    return good && at == range.map_end;
}

}  // namespace

TEST_CASE("table arithmetic holds for any range, mapping and kernel page size") {
    const u64 page = GENERATE(u64{4096}, u64{16384}, u64{65536});
    std::mt19937_64 random(page);
    for (int round = 0; round < 3000; ++round) {
        const u64 size = 1 + random() % (u64{1} << random() % 33);
        const u64 local = std::array{gib, random() >> 17, UINT64_MAX - size - 2 * gpu_page}[random() % 3];
        const u64 address = local - random() % (u64{1} << random() % 29);
        CAPTURE(page, address, size);

        peermem_range range{};
        REQUIRE(peermem_range_init(&range, address, size, page));
        REQUIRE(range.pin_start == address / gpu_page * gpu_page);
        REQUIRE(range.pin_end == (address + size + gpu_page - 1) / gpu_page * gpu_page);
        REQUIRE(range.map_start == address / page * page);
        REQUIRE(range.map_end == (address + size + page - 1) / page * page);
        REQUIRE(runs_are_exact_and_fewest(range, random_mapping(range, random), page));
    }
}

TEST_CASE("a contiguous range is cut only if it is over 1 GiB, and then at aligned addresses") {
    const bool long_one = GENERATE(false, true);
    peermem_range range{};
    REQUIRE(peermem_range_init(&range, gib - 8192, long_one ? 2 * gib + 8193 : gib, 4096));
    std::vector<u64> addresses(peermem_range_pin_length(&range) / gpu_page);
    for (size_t i = 0; i < addresses.size(); ++i) {
        addresses[i] = 0x7770000 + i * gpu_page;
    }
    std::vector<u64> lengths;
    for (const auto& run : runs_of(range, addresses)) {
        lengths.push_back(run.length);
    }
    CHECK(lengths == (long_one ? std::vector<u64>{8192, gib, gib, 4096} : std::vector<u64>{gib}));
    CHECK(runs_of(range, addresses)[0].dma_address == 0x777e000);
}

TEST_CASE("empty, wrapping and overlong ranges are refused") {
    peermem_range range{};
    CHECK_FALSE(peermem_range_init(&range, gib, 0, 4096));
    CHECK_FALSE(peermem_range_init(&range, gib, UINT64_MAX, 4096));
    CHECK_FALSE(peermem_range_init(&range, UINT64_MAX - 10, 5, 4096));
    CHECK_FALSE(peermem_range_init(&range, 0, gpu_page << 32, 4096));
    CHECK(peermem_range_init(&range, 0, (gpu_page << 32) - gpu_page, 4096));
}
