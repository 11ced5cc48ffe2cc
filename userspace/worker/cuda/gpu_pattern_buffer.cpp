#include "worker/cuda/gpu_pattern_buffer.hpp"

#include <algorithm>

#include "worker/cuda/pattern_kernels.hpp"

namespace peermem {
namespace {

constexpr size_t piece_bytes = size_t{512} << 10;
constexpr uint64_t nothing_wrong = UINT64_MAX;

}  // namespace

CopiedPatternBuffer::CopiedPatternBuffer(cuda::Owner& gpu, cuda::DevicePointer buffer, bool is_on_host)
    : gpu_(gpu), buffer_(buffer), piece_(piece_bytes) {
    if (is_on_host) {
        detour_ = gpu.allocate(piece_bytes);
    }
}

void CopiedPatternBuffer::fill(Extent extent, Pattern pattern) {
    const auto& driver = cuda::driver();
    gpu_.enter();
    for (size_t done = 0; done < extent.length; done += piece_bytes) {
        const auto piece = std::span(piece_).first(std::min(piece_bytes, extent.length - done));
        const auto target = buffer_ + (extent.offset + done);
        fill_pattern(piece, pattern.from(done));
        driver.copy_to_device(detour_.value_or(target), piece.data(), piece.size());
        if (detour_) {
            driver.copy_on_device(target, *detour_, piece.size());
        }
    }
    driver.synchronize();
}

std::optional<Mismatch> CopiedPatternBuffer::check(Extent extent, Pattern pattern) {
    const auto& driver = cuda::driver();
    gpu_.enter();
    std::optional<Mismatch> mismatch;
    for (size_t done = 0; done < extent.length; done += piece_bytes) {
        const auto piece = std::span(piece_).first(std::min(piece_bytes, extent.length - done));
        const auto source = buffer_ + (extent.offset + done);
        if (detour_) {
            driver.copy_on_device(*detour_, source, piece.size());
        }
        driver.copy_to_host(piece.data(), detour_.value_or(source), piece.size());
        add_mismatch(mismatch, check_pattern(piece, pattern.from(done)), done);
    }
    return mismatch;
}

PatternKernels::PatternKernels(cuda::Owner& gpu) {
    auto* module = gpu.load_module(pattern_ptx);
    cuda::driver().find_function(&fill, module, "fill");
    cuda::driver().find_function(&check, module, "check");
}

GpuPatternBuffer::GpuPatternBuffer(cuda::Owner& gpu, const PatternKernels& kernels, cuda::DevicePointer buffer,
                                   bool is_on_host)
    : gpu_(gpu),
      kernels_(kernels),
      buffer_(buffer),
      stream_(gpu.create_stream()),
      wrong_at_(gpu.allocate_host(sizeof(uint64_t))),
      by_copy_(gpu, buffer, is_on_host) {}

void GpuPatternBuffer::run(cuda::Function* kernel, Extent extent, Pattern pattern) {
    constexpr unsigned threads = 256;
    constexpr size_t block_bytes = size_t{threads} * bytes_per_gpu_thread;
    auto base = buffer_ + extent.offset;
    std::array<void*, 5> arguments{&base, &extent.length, &pattern.start, &pattern.step, &wrong_at_.on_gpu};
    const auto blocks = static_cast<unsigned>((extent.length + block_bytes - 1) / block_bytes);
    gpu_.enter();
    cuda::driver().launch(kernel, blocks, 1, 1, threads, 1, 1, 0, stream_, arguments.data(), nullptr);
    cuda::driver().synchronize_stream(stream_);
}

void GpuPatternBuffer::fill(Extent extent, Pattern pattern) {
    run(kernels_.fill, extent, pattern);
}

std::optional<Mismatch> GpuPatternBuffer::check(Extent extent, Pattern pattern) {
    auto& wrong_at = *static_cast<volatile uint64_t*>(wrong_at_.on_host);
    wrong_at = nothing_wrong;
    run(kernels_.check, extent, pattern);
    const uint64_t offset = wrong_at;
    if (offset == nothing_wrong) {
        return std::nullopt;
    }
    // If the copy is right, the bytes landed after the GPU had looked, and a job would have read them wrong too.
    return by_copy_.check(extent, pattern).value_or(Mismatch{offset, offset + bytes_per_gpu_thread - 1, 0});
}

void GpuPatternBuffer::self_test(Extent scratch) {
    const Pattern pattern = Pattern::of(fresh_seed(), 0, 0);
    fill(scratch, pattern);
    if (by_copy_.check(scratch, pattern) || check(scratch, pattern) || !check(scratch, pattern.inverted())) {
        throw Failure(Status::unavailable, "the GPU's kernels and the CPU disagree about the pattern");
    }
}

}  // namespace peermem
