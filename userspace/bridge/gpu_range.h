#pragma once

#include <stddef.h>
#include <stdint.h>

struct gpu_export {
    /* The caller closes the descriptor. On failure it is negative, and `refusal` gives the reason. */
    int descriptor;
    /* The offset of the range's first byte in the dma-buf, which covers whole pages. */
    uint64_t offset;
    const char* refusal;
    /* CUDA's error code, or zero. */
    int code;
};

/* The values are CUDA's. GPU_MAPPING_PCIE is for an adapter's Data Direct function. */
enum gpu_mapping { GPU_MAPPING_USUAL = 0, GPU_MAPPING_PCIE = 1 };

/* Never loads or initialises CUDA, and leaves the thread's context as it was. */
struct gpu_export export_gpu_range(uintptr_t address, size_t length, enum gpu_mapping mapping);
