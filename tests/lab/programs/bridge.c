// SPDX-License-Identifier: MIT
/* A plain verbs program, which knows nothing of dma-buf. It passes only under the bridge. */
#include <dirent.h>
#include <pthread.h>
#include <sys/mman.h>

#include "rig.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define PART (2 * MIB)

enum { ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ, THREADS = 4 };

static int open_descriptors(void) {
    DIR* folder = opendir("/proc/self/fd");
    int count = 0;

    while (readdir(folder)) {
        count++;
    }
    closedir(folder);
    return count;
}

static uintptr_t no_ones_page(void) {
    return (uintptr_t)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static CUdeviceptr two_mappings(void) {
    const CUmemAllocationProp properties = {.gpuDirectRDMACapable = 1};
    CUmemGenericAllocationHandle part;
    CUdeviceptr start;

    CUDA(cuMemAddressReserve(&start, 2 * PART, 0, 0, 0));
    for (int i = 0; i < 2; i++) {
        CUDA(cuMemCreate(&part, PART, &properties, 0));
        CUDA(cuMemMap(start + i * PART, PART, 0, part, 0));
    }
    return start;
}

/* Writes six bytes across the seam of the two mappings, naming them by `iova`. */
static void write_through(struct ibv_mr* mr, CUdeviceptr seam, uint64_t iova) {
    static char sent[6] = "seam";
    char found[sizeof(sent)];
    struct ibv_mr* host = must_register((uintptr_t)sent, sizeof(sent));

    EXPECT(mr && mr->addr == (void*)(seam - 3) && mr->length == sizeof(sent));
    struct ibv_mr as_the_peer_sees_it = *mr;
    as_the_peer_sees_it.addr = (void*)iova;
    sent[5]++;
    EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, host, &as_the_peer_sees_it), IBV_WC_SUCCESS);
    CUDA(cuMemcpyDtoH_v2(found, seam - 3, 3));
    CUDA(cuMemcpyDtoH_v2(found + 3, seam, 3));
    EXPECT_EQ(memcmp(found, sent, sizeof(sent)), 0);
    EXPECT_EQ(ibv_dereg_mr(mr), 0);
    EXPECT_EQ(ibv_dereg_mr(host), 0);
}

static long cycles;

/* It has no CUDA context, and must be left without one. */
static void* cycle(void* address) {
    CUcontext context;

    for (long i = 0; i < cycles / THREADS; i++) {
        EXPECT_EQ(registration_error((uintptr_t)address + i % 5000, 100), 0);
    }
    CUDA(cuCtxGetCurrent(&context));
    EXPECT(!context);
    return NULL;
}

void test_bridge(int argc, char** argv) {
    const uint64_t elsewhere = 0x5000 - 3;
    pthread_t threads[THREADS];

    rig_open();
    const int descriptors = open_descriptors();
    const CUdeviceptr seam = two_mappings() + PART;
    void* start = (void*)(seam - 3);
    write_through(ibv_reg_mr(rig_pd, start, 6, ACCESS), seam, seam - 3);
    write_through(ibv_reg_mr_iova(rig_pd, start, 6, elsewhere, ACCESS), seam, elsewhere);
    write_through(ibv_reg_mr_iova2(rig_pd, start, 6, elsewhere, ACCESS | IBV_ACCESS_RELAXED_ORDERING), seam, elsewhere);
    EXPECT_EQ(registration_error(no_ones_page(), 1), EFAULT);

    cycles = argc ? strtol(argv[0], NULL, 10) : THREADS;
    const CUdeviceptr plain = gpu_alloc(GPU_PAGE);
    for (int i = 0; i < THREADS; i++) {
        EXPECT_EQ(pthread_create(&threads[i], NULL, cycle, (void*)(i % 2 ? plain : seam - 2500)), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        EXPECT_EQ(pthread_join(threads[i], NULL), 0);
    }
    EXPECT_EQ(open_descriptors(), descriptors);
    expect_nothing_pinned();
}

/* A failure in a program that has loaded CUDA and not started it. */
void test_bridge_before_cuda(int argc, char** argv) {
    struct ibv_device** devices = ibv_get_device_list(NULL);
    int count;

    rig_pd = ibv_alloc_pd(ibv_open_device(devices[0]));
    EXPECT_EQ(registration_error(no_ones_page(), 1), EFAULT);
    EXPECT_EQ(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
}
