// SPDX-License-Identifier: MIT
/* Shows that the stand-in libcuda is as strict as the real one. Needs a peer-memory client. */
#include <sys/wait.h>

#include "rig.h"

static void fails_after_fork(void) {
    CUdeviceptr address;
    int status;

    if (fork() == 0) {
        _exit(cuInit(0) != CUDA_ERROR_NOT_INITIALIZED || cuMemAlloc_v2(&address, 1) != CUDA_ERROR_NOT_INITIALIZED);
    }
    EXPECT(wait(&status) > 0);
    EXPECT_EQ(status, 0);
}

static void defers_copies(void) {
    static char seen;
    CUdeviceptr gpu = gpu_alloc(1);
    struct ibv_mr* host_mr = must_register((uintptr_t)&seen, 1);
    struct ibv_mr* gpu_mr = must_register(gpu, 1);
    const unsigned on = 1;

    CUDA(cuMemcpyHtoD_v2(gpu, "a", 1));
    CUDA(cuCtxSynchronize());
    CUDA(cuMemcpyHtoD_v2(gpu, "b", 1));
    EXPECT_EQ(transfer(IBV_WR_RDMA_READ, host_mr, gpu_mr), IBV_WC_SUCCESS);
    EXPECT_EQ(seen, 'a');

    CUDA(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, gpu));
    CUDA(cuMemcpyHtoD_v2(gpu, "c", 1));
    EXPECT_EQ(transfer(IBV_WR_RDMA_READ, host_mr, gpu_mr), IBV_WC_SUCCESS);
    EXPECT_EQ(seen, 'c');
    EXPECT_EQ(cuMemcpyHtoD_v2(gpu, "de", 2), CUDA_ERROR_INVALID_VALUE);
}

void test_libcuda(int argc, char** argv) {
    CUdeviceptr address;
    void* function;
    int count;

    EXPECT_EQ(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
    CUDA(cuInit(0));
    EXPECT_EQ(cuMemAlloc_v2(&address, 1), CUDA_ERROR_INVALID_CONTEXT);
    CUDA(cuGetProcAddress("cuMemAlloc", &function, 12000, 0));
    EXPECT(function == (void*)cuMemAlloc_v2);
    rig_open();
    fails_after_fork();
    defers_copies();
}
