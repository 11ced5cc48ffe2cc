#pragma once

#include <future>
#include <map>

#include "worker/cuda/gpu_pattern_buffer.hpp"

namespace peermem {

// A GPU's primary context, with our kernels loaded.
struct GpuContext {
    cuda::Owner owner;
    // If the driver cannot compile them for this GPU, `kernel_problem` says why.
    std::optional<PatternKernels> kernels;
    std::string kernel_problem;

    explicit GpuContext(const PciAddress& gpu);
};

// Making a context takes longer than all else in a check, so each is made once and kept for all paths.
class GpuContexts {
public:
    // Starts creating the GPU's context, so that several are created in parallel.
    void prepare(const PciAddress& gpu);
    // Throws Failure, and then tries again the next time.
    std::shared_ptr<const GpuContext> get(const PciAddress& gpu);

private:
    std::map<PciAddress, std::shared_future<std::shared_ptr<const GpuContext>>> contexts_;
};

}  // namespace peermem
