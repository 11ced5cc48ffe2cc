#pragma once

#include "worker/cuda/cuda.hpp"
#include "worker/engine/pattern_buffer.hpp"

namespace peermem {

// Makes and compares the pattern on the CPU, and copies it a piece at a time.
class CopiedPatternBuffer : public PatternBuffer {
public:
    // For pinned host memory the bytes go by way of the GPU's own, which shows that it can use the buffer.
    CopiedPatternBuffer(cuda::Owner& gpu, cuda::DevicePointer buffer, bool is_on_host);

    void fill(Extent extent, Pattern pattern) override;
    std::optional<Mismatch> check(Extent extent, Pattern pattern) override;

private:
    const cuda::Owner& gpu_;
    cuda::DevicePointer buffer_;
    std::vector<uint8_t> piece_;
    std::optional<cuda::DevicePointer> detour_;
};

struct PatternKernels {
    cuda::Function* fill = nullptr;
    cuda::Function* check = nullptr;

    // Throws Failure if the driver cannot compile them for this GPU.
    explicit PatternKernels(cuda::Owner& gpu);
};

// Lets the GPU do both, at the rate of its memory. Only wrong bytes are copied, to count them.
class GpuPatternBuffer : public PatternBuffer {
public:
    GpuPatternBuffer(cuda::Owner& gpu, const PatternKernels& kernels, cuda::DevicePointer buffer, bool is_on_host);

    void fill(Extent extent, Pattern pattern) override;
    std::optional<Mismatch> check(Extent extent, Pattern pattern) override;
    // A comparison that cannot fail would pass anything. Throws Failure unless both agree with the CPU.
    void self_test(Extent scratch);

private:
    void run(cuda::Function* kernel, Extent extent, Pattern pattern);

    const cuda::Owner& gpu_;
    PatternKernels kernels_;
    cuda::DevicePointer buffer_;
    cuda::Stream* stream_;
    cuda::MappedHost wrong_at_;
    CopiedPatternBuffer by_copy_;
};

}  // namespace peermem
