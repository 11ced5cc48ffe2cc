// SPDX-License-Identifier: MIT
/* The data test, which any peer-memory client must pass: the right bytes move, and no others. */
#include "rig.h"

#define BUFFER (2 * MIB)

static const struct {
    size_t offset, size;
} ranges[] = {
    {0, BUFFER},       {3 * GPU_PAGE + 5 * 4 * KIB + 123, MIB + 77},
    {GPU_PAGE - 1, 2}, {9 * GPU_PAGE + 32 * KIB, 4 * KIB},
    {BUFFER - 1, 1},
};

static void fill(uint8_t* bytes) {
    static uint64_t state = 1;

    for (size_t i = 0; i < BUFFER; i += sizeof(state)) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        memcpy(bytes + i, &state, sizeof(state));
    }
}

static void move_range(size_t offset, size_t size) {
    static uint8_t host[BUFFER], expected[BUFFER], found[BUFFER];
    CUdeviceptr gpu = gpu_alloc(BUFFER);
    struct ibv_mr* host_mr = must_register((uintptr_t)host, BUFFER);
    struct ibv_mr* gpu_mr = must_register(gpu + offset, size);

    fill(host);
    fill(expected);
    CUDA(cuMemcpyHtoD_v2(gpu, expected, BUFFER));
    CUDA(cuCtxSynchronize());

    EXPECT_EQ(transfer(IBV_WR_RDMA_READ, host_mr, gpu_mr), IBV_WC_SUCCESS);
    EXPECT_EQ(memcmp(host, expected + offset, size), 0);

    fill(host);
    memcpy(expected + offset, host, size);
    EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, host_mr, gpu_mr), IBV_WC_SUCCESS);
    CUDA(cuMemcpyDtoH_v2(found, gpu, BUFFER));
    EXPECT_EQ(memcmp(found, expected, BUFFER), 0);

    EXPECT_EQ(ibv_dereg_mr(gpu_mr), 0);
    EXPECT_EQ(ibv_dereg_mr(host_mr), 0);
    expect_nothing_pinned();
    CUDA(cuMemFree_v2(gpu));
}

void test_data(int argc, char** argv) {
    rig_open();
    for (size_t i = 0; i < COUNT(ranges); i++) {
        move_range(ranges[i].offset, ranges[i].size);
    }
    for (int layout = CONTIGUOUS; layout <= SCATTERED; layout++) {
        control_set("gpu/layout", layout);
        move_range(ranges[1].offset, ranges[1].size);
    }
    control_set("gpu/layout", MIXED);

    CUdeviceptr gpu = gpu_alloc(GPU_PAGE);
    EXPECT_EQ(registration_error(gpu, GPU_PAGE + 1), EFAULT);
    EXPECT_EQ(registration_error(gpu + GPU_PAGE, 1), EFAULT);
    CUDA(cuMemFree_v2(gpu));
    expect_nothing_pinned();
}
