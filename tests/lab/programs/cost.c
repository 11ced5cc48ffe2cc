// SPDX-License-Identifier: MIT
/* cost LAYOUT BYTES...: a JSON line for each size, with what one registration asks of the driver. */
#include "rig.h"

static long driver_calls(void) {
    return point_get("gpu/get_pages", "calls") + point_get("gpu/put_pages", "calls") +
           point_get("gpu/dma_map", "calls") + point_get("gpu/dma_unmap", "calls");
}

void test_cost(int argc, char** argv) {
    rig_open();
    EXPECT(argc > 1);
    control_set("gpu/layout", strtol(argv[0], NULL, 10));
    for (int i = 1; i < argc; i++) {
        size_t size = strtoul(argv[i], NULL, 10);
        CUdeviceptr gpu = gpu_alloc(size);

        /* The first run of any code is slow under emulation. */
        EXPECT_EQ(registration_error(gpu, GPU_PAGE), 0);
        long pages = control_get("gpu/pinned_pages"), entries = control_get("provider/entries"), calls = driver_calls();
        double start = seconds();
        EXPECT_EQ(registration_error(gpu, size), 0);
        double elapsed = seconds() - start;
        printf("{\"bytes\": %zu, \"pages\": %ld, \"entries\": %ld, \"calls\": %ld, \"ms\": %.3f}\n", size,
               control_get("gpu/pinned_pages") - pages, control_get("provider/entries") - entries,
               driver_calls() - calls, elapsed * 1e3);
        CUDA(cuMemFree_v2(gpu));
    }
    control_set("gpu/layout", MIXED);
}
