#pragma once

#include <stddef.h>
#include <stdint.h>

struct gpu_export {
    /* The caller closes it. Negative if there is none, and then `refusal` says why. */
    int descriptor;
    /* Of the range's first byte in the dma-buf, which holds whole pages. */
    uint64_t offset;
    const char* refusal;
    /* CUDA's, or zero. */
    int code;
};

/* Never loads or initialises CUDA, and leaves the thread's context as it was. */
struct gpu_export export_gpu_range(uintptr_t address, size_t length);
