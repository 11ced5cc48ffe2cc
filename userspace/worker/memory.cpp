#include "worker/memory.hpp"

#include <sys/mman.h>

#include "os/resources.hpp"
#include "os/text.hpp"
#include "worker/cuda/gpu_queries.hpp"

namespace peermem {
namespace {

class HostMemory : public Memory {
public:
    explicit HostMemory(size_t size)
        : size_(size), start_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
        if (start_ == MAP_FAILED) {
            throw Failure::refused("mmap", errno);
        }
        // Large pages spare the adapter and the IOMMU their look-ups.
        madvise(start_, size, MADV_HUGEPAGE);
    }
    ~HostMemory() override { munmap(start_, size_); }

    [[nodiscard]] uintptr_t address() const override { return reinterpret_cast<uintptr_t>(start_); }
    [[nodiscard]] Fd export_dma_buf(cuda::RangeMapping /*mapping*/) const override {
        throw Failure(Status::unavailable, "this is host memory");
    }
    std::unique_ptr<PatternBuffer> make_pattern_buffer() override {
        return std::make_unique<HostPatternBuffer>(std::span(static_cast<uint8_t*>(start_), size_));
    }
    void describe_verifier(Outcome& outcome) const override { outcome.verifier = Verifier::cpu; }

private:
    size_t size_;
    void* start_;
};

// Memory that CUDA hands out: the GPU's own, or pinned host memory.
class CudaMemory : public Memory {
public:
    CudaMemory(GpuContexts& contexts, Path path, Allocation allocation, const PciAddress& gpu, size_t size)
        : context_(contexts.get(gpu)), gpu_(gpu), size_(size), copy_reason_(context_->kernel_problem) {
        if (path == Path::pinned_host) {
            const auto mapped = gpu_.allocate_host(size);
            on_host_ = mapped.on_host;
            pointer_ = mapped.on_gpu;
        } else if (allocation == Allocation::vmm) {
            // VMM memory cannot take the attribute below. Pattern buffers wait for their copies, so they do not need
            // it.
            pointer_ = gpu_.allocate_vmm(size);
        } else {
            pointer_ = gpu_.allocate(size);
            const unsigned enable = 1;
            cuda::driver().set_pointer_attribute(&enable, cuda::PointerAttribute::sync_memops, pointer_);
        }
    }

    [[nodiscard]] uintptr_t address() const override {
        return on_host_ != nullptr ? reinterpret_cast<uintptr_t>(on_host_) : static_cast<uintptr_t>(pointer_);
    }

    [[nodiscard]] Fd export_dma_buf(cuda::RangeMapping mapping) const override {
        int descriptor = -1;
        gpu_.enter();
        cuda::driver().export_range(&descriptor, pointer_, size_, cuda::RangeHandle::dma_buf, mapping);
        return Fd(descriptor);
    }

    std::unique_ptr<PatternBuffer> make_pattern_buffer() override {
        try {
            if (copy_reason_.empty()) {
                auto buffer =
                    std::make_unique<GpuPatternBuffer>(gpu_, context_->kernels.value(), pointer_, on_host_ != nullptr);
                buffer->self_test({0, memory_unit - 1});
                return buffer;
            }
        } catch (const Failure& failure) {
            copy_reason_ = failure.what();
        }
        return std::make_unique<CopiedPatternBuffer>(gpu_, pointer_, on_host_ != nullptr);
    }

    void describe_verifier(Outcome& outcome) const override {
        outcome.verifier = copy_reason_.empty() ? Verifier::gpu : Verifier::copy;
        outcome.copy_reason = copy_reason_;
    }

private:
    std::shared_ptr<const GpuContext> context_;
    cuda::Owner gpu_;
    size_t size_;
    cuda::DevicePointer pointer_{};
    void* on_host_ = nullptr;
    std::string copy_reason_;
};

}  // namespace

std::unique_ptr<Memory> allocate_memory(GpuContexts& contexts, Path path, Allocation allocation,
                                        const std::optional<PciAddress>& gpu, size_t size) {
    // Locking more than there is would have the kernel kill a process, and perhaps someone else's.
    const bool is_system_memory = !is_gpudirect(path) || shares_system_memory(gpu.value());
    if (const auto available = is_system_memory ? available_memory() : std::nullopt; available && size > *available) {
        throw Failure(Status::unavailable,
                      "one end's buffers need " + size_text(size) + ", and " + size_text(*available) + " is available",
                      ENOMEM);
    }
    if (path == Path::host) {
        return std::make_unique<HostMemory>(size);
    }
    return std::make_unique<CudaMemory>(contexts, path, allocation, gpu.value(), size);
}

}  // namespace peermem
