// Runs the worker's CUDA code on a real GPU, which needs no RDMA adapter. See `make test-gpu`.

#include <fmt/core.h>

#include <algorithm>

#include "../unit/fake_transport.hpp"
#include "bridge_check.hpp"
#include "os/child.hpp"
#include "os/files.hpp"
#include "os/text.hpp"
#include "transfer/workload.hpp"
#include "worker/cuda/gpu_pattern_buffer.hpp"
#include "worker/cuda/gpu_queries.hpp"
#include "worker/memory.hpp"

using namespace peermem;

void expect(bool holds, const std::string& what) {
    if (!holds) {
        throw std::runtime_error(what);
    }
    fmt::print("ok: {}\n", what);
}

namespace {

constexpr size_t large = size_t{4} << 30;

GpuContexts& contexts() {
    // Never destroyed, since CUDA has shut down by then.
    static auto* const kept = new GpuContexts();
    return *kept;
}

// Without Data Direct the driver refuses, and the worker then exports the same memory in the usual way.
void try_the_pcie_mapping(const Memory& memory, const std::string& kind) {
    try {
        expect(bool(memory.export_dma_buf(cuda::RangeMapping::pcie)), kind + ": it is exported for Data Direct");
    } catch (const Failure& failure) {
        expect(contains(failure.what(), "NOT_SUPPORTED"), kind + ": Data Direct is refused with " + failure.what());
    }
}

void flip_bit(cuda::DevicePointer at) {
    uint8_t byte = 0;
    cuda::driver().copy_to_host(&byte, at, 1);
    byte ^= 0x10;
    cuda::driver().copy_to_device(at, &byte, 1);
    cuda::driver().synchronize();
}

void check_memory(const Gpu& gpu, Path path, Allocation allocation) {
    constexpr size_t size = size_t{3} << 20;
    const std::string kind = fmt::format("{}, {}", name_of(path), name_of(allocation));
    const auto memory = allocate_memory(contexts(), path, allocation, gpu.address, size);
    const auto buffer = memory->make_pattern_buffer();
    Outcome how;
    memory->describe_verifier(how);
    expect(how.verifier == Verifier::gpu, kind + ": the kernels load and agree with the CPU " + how.copy_reason);

    const cuda::DevicePointer start{memory->address()};
    cuda::Owner owner(gpu.address);
    CopiedPatternBuffer by_copy(owner, start, path == Path::pinned_host);
    const Pattern around = Pattern::of(fresh_seed(), 0, 0);
    const Pattern inside = Pattern::of(fresh_seed(), 0, 1);
    bool exact = true;
    for (const size_t length : {size_t{1}, size_t{9}, size_t{16}, size_t{31}, size_t{4097}, (size_t{1} << 20) + 5}) {
        by_copy.fill({0, size}, around);
        buffer->fill({16, length}, inside);
        const auto changed = by_copy.check({0, size}, around).value_or(Mismatch{16, 16, 0});
        exact = exact && !by_copy.check({16, length}, inside) && changed.first >= 16 && changed.last < 16 + length;
        flip_bit(start + (16 + length - 1));
        exact = exact && buffer->check({16, length}, inside) == Mismatch{length - 1, length - 1, 1};
    }
    expect(exact, kind + ": odd lengths are filled and compared to the byte");
    if (path == Path::dma_buf && gpu.supports_dma_buf) {
        try_the_pcie_mapping(*memory, kind);
        const Fd exported = memory->export_dma_buf(cuda::RangeMapping::usual);
        const std::string info = read_value("/proc/self/fdinfo/" + std::to_string(exported.get()));
        expect(contains(info, "nv_dmabuf") && contains(info, std::to_string(size)), kind + ": it is exported whole");
    }
}

// The adapter is the tests' stand-in, which copies with CUDA.
void check_engine(const Gpu& gpu) {
    constexpr uint32_t slot_bytes = 1U << 20;
    std::array<std::unique_ptr<Memory>, 2> endpoints;
    std::array<std::unique_ptr<PatternBuffer>, 2> painters;
    for (size_t i = 0; i < 2; ++i) {
        endpoints[i] = allocate_memory(contexts(), Path::peer_memory, static_cast<Allocation>(i), gpu.address,
                                       slot_count * slot_bytes);
        painters[i] = endpoints[i]->make_pattern_buffer();
    }
    const cuda::Owner owner(gpu.address);
    FakeTransport wire({endpoints[0]->address(), *painters[0]}, {endpoints[1]->address(), *painters[1]}, slot_bytes);
    size_t carried = 0;
    size_t spoiled = SIZE_MAX;
    wire.carry = [&](uintptr_t to, uintptr_t from, size_t length) {
        owner.enter();
        cuda::driver().copy_on_device(cuda::DevicePointer{to}, cuda::DevicePointer{from}, length);
        cuda::driver().synchronize();
        if (carried++ == spoiled) {
            flip_bit(cuda::DevicePointer{to + 77});
        }
    };
    for (const auto operation : {Operation::write, Operation::read, Operation::send}) {
        const auto [receiver, sender] = wire.run(task_of({operation, Direction::in}, 100));
        expect(combine(sender.outcome, receiver.outcome).bytes_verified == 100 * slot_bytes && !receiver.mismatch,
               fmt::format("the engine's two threads verify 100 passes of {}", name_of(operation)));
    }
    spoiled = carried + 5 * 16 + 1;
    constexpr uint64_t at = slot_bytes + 65536 + 77;
    expect(wire.run(task_of({}, 100))[0].mismatch == Mismatch{at, at, 1},
           "and find one bit that is wrong in the sixth");
}

template <class Work>
double median_seconds(Work work) {
    std::array<double, 11> times{};
    for (auto& time : times) {
        const auto start = Deadline::Clock::now();
        work();
        time = std::chrono::duration<double>(Deadline::Clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

void check_rates(const Gpu& gpu) {
    const auto memory = allocate_memory(contexts(), Path::peer_memory, Allocation::plain, gpu.address, large);
    const auto buffer = memory->make_pattern_buffer();
    const cuda::DevicePointer start{memory->address()};
    cuda::Owner owner(gpu.address);
    const auto copy = owner.allocate(large);
    const Pattern pattern = Pattern::of(fresh_seed(), 0, 0);
    bool right = true;
    const double fill = large / median_seconds([&] { buffer->fill({0, large}, pattern); });
    const double check = large / median_seconds([&] { right = right && !buffer->check({0, large}, pattern); });
    const double both = 2 * large / median_seconds([&] {
                            cuda::driver().copy_on_device(copy, start, large);
                            cuda::driver().synchronize();
                        });
    fmt::print("4 GiB, medians of 11: a copy reads and writes {:.0f} GB/s; fill {:.0f}, verify {:.0f}\n", both / 1e9,
               fill / 1e9, check / 1e9);
    expect(right && std::min(fill, check) >= 0.9 * both,
           fmt::format("fill and verify reach {:.0f}% and {:.0f}% of the copy's rate", 100 * fill / both,
                       100 * check / both));

    constexpr Extent pass{0, size_t{4} << 20};
    fmt::print("One pass of 4 MiB: fill {:.1f} us, verify {:.1f} us\n",
               1e6 * median_seconds([&] { buffer->fill(pass, pattern); }),
               1e6 * median_seconds([&] { buffer->check(pass, pattern); }));
    for (const uint64_t at : {static_cast<uint64_t>(fresh_seed()) % large, uint64_t{large - 1}}) {
        flip_bit(start + at);
        expect(buffer->check({0, large}, pattern) == Mismatch{at, at, 1},
               fmt::format("one flipped bit is found at {}", at));
        flip_bit(start + at);
    }
}

// All that a default check asks of CUDA: a context, the kernels, 8 MiB for each of two paths, and ending the context.
void time_a_check(const Gpu& gpu, Deadline::Clock::time_point started) {
    GpuContexts own;
    for (const Path path : {Path::peer_memory, Path::dma_buf}) {
        const auto memory = allocate_memory(own, path, Allocation::plain, gpu.address, proof_bytes);
        const auto buffer = memory->make_pattern_buffer();
        for (uint64_t pass = 0; pass < 4 * slot_count; ++pass) {
            buffer->fill({0, proof_bytes / slot_count}, Pattern::of(Seed{}, 0, pass));
            buffer->check({0, proof_bytes / slot_count}, Pattern::of(Seed{}, 0, pass));
        }
    }
    own = {};
    fmt::print("CUDA's part of a default check, from its start: {:.2f} s\n",
               std::chrono::duration<double>(Deadline::Clock::now() - started).count());
}

void check(bool as_other_process) {
    const auto started = Deadline::Clock::now();
    // As the check sets it.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    check_bridge_before_cuda();
    const auto probe = enumerate_gpus(true);
    expect(!probe.items.empty(), "CUDA sees a GPU " + probe.problem);
    const Gpu& first = probe.items[0];
    expect((first.other_users > 0) == as_other_process, first.name + (as_other_process ? " is busy" : " is idle"));
    if (as_other_process) {
        return;
    }
    time_a_check(first, started);
    const cuda::Owner in_use(first.address);
    for (const auto& gpu : probe.items) {
        check_memory(gpu, Path::pinned_host, Allocation::plain);
        if (gpu.has_gpudirect()) {
            check_memory(gpu, Path::dma_buf, Allocation::plain);
            check_memory(gpu, Path::dma_buf, Allocation::vmm);
            check_engine(gpu);
        }
        check_rates(gpu);
        if (gpu.supports_dma_buf) {
            check_bridge(gpu);
        }
    }
    Child other([self = own_executable()] { return exec_program({self, "other"}); });
    const auto exit_status = other.wait(Deadline(std::chrono::seconds(60)));
    expect(exit_status && exit_status->succeeded(), "another process sees that the GPU is in use");
}

}  // namespace

int main(int argc, char** /*argv*/) {
    try {
        check(argc > 1);
        return 0;
    } catch (const std::exception& error) {
        fmt::print("FAILED: {}\n", error.what());
        return 1;
    }
}
