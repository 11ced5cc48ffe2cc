#pragma once

#include <memory>

#include "os/handle.hpp"
#include "protocol/result.hpp"
#include "worker/cuda/gpu_contexts.hpp"
#include "worker/engine/pattern_buffer.hpp"

namespace peermem {

// Every size is a multiple of this, as a dma-buf's must be of the largest page.
inline constexpr size_t memory_unit = size_t{64} << 10;

// A buffer of one kind. Everything here throws Failure.
class Memory : Immovable {
public:
    virtual ~Memory() = default;

    // The address to register.
    [[nodiscard]] virtual uintptr_t address() const = 0;
    // Exports the whole buffer. Only GPU memory can be exported.
    [[nodiscard]] virtual Fd export_dma_buf(cuda::RangeMapping mapping) const = 0;
    // The result may write into the buffer, and must not outlive it.
    virtual std::unique_ptr<PatternBuffer> make_pattern_buffer() = 0;
    // How the pattern is written and verified.
    virtual void describe_verifier(Outcome& outcome) const = 0;
};

// Every path but `host` needs a GPU.
std::unique_ptr<Memory> allocate_memory(GpuContexts& contexts, Path path, Allocation allocation,
                                        const std::optional<PciAddress>& gpu, size_t size);

}  // namespace peermem
