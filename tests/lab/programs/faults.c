// SPDX-License-Identifier: MIT
/* Every call that can fail is made to, and every range that should be refused is offered. */
#include <fcntl.h>
#include <limits.h>
#include <sys/wait.h>

#include "rig.h"

enum { KERNEL_ENOTSUPP = 524 };

static int offer_to(int file, uint64_t address, uint64_t size) {
    const uint64_t range[] = {address, size};

    return write(file, range, sizeof(range)) < 0 ? errno : 0;
}

static int open_offer(void) {
    int file = open("/sys/kernel/debug/provider/offer", O_WRONLY | O_CLOEXEC);

    EXPECT(file >= 0);
    return file;
}

static void failing_calls(CUdeviceptr gpu) {
    /* A registration pins twice, the probe of one page and then the range, and unpins each. */
    static const struct {
        const char* point;
        int skip, injected, expected;
    } cases[] = {
        {"gpu/get_pages", 0, ENOMEM, 0},
        {"gpu/get_pages", 1, ENOMEM, ENOMEM},
        {"gpu/get_pages", 1, EINVAL, EFAULT},
        {"gpu/get_pages", 1, EBUSY, EBUSY},
        {"gpu/get_pages", 1, ENODEV, ENODEV},
        {"gpu/get_pages", 1, EIO, EIO},
        {"gpu/get_pages", 1, KERNEL_ENOTSUPP, EOPNOTSUPP},
        {"gpu/dma_map", 0, ENOMEM, ENOMEM},
        {"gpu/dma_map", 0, EIO, EIO},
        {"gpu/dma_map", 0, KERNEL_ENOTSUPP, EOPNOTSUPP},
        {"gpu/dma_unmap", 0, EINVAL, 0},
        {"gpu/put_pages", 0, ENOMEM, 0},
        {"gpu/put_pages", 1, ENOMEM, 0},
        {"provider/acquired", 0, ENOMEM, ENOMEM},
        {"provider/mapped", 0, ENOSPC, ENOSPC},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        bool reachable = !(pins_are_revocable() && strcmp(cases[i].point, "gpu/dma_unmap") == 0);
        long failures = module_counter("failures");

        point_set(cases[i].point, "skip", cases[i].skip);
        point_set(cases[i].point, "fail", cases[i].injected);
        EXPECT_EQ(registration_error(gpu, MIB), cases[i].expected);
        EXPECT_EQ(point_get(cases[i].point, "fail") == 0, reachable);
        EXPECT_EQ(module_counter("failures") - failures, cases[i].expected && cases[i].point[0] == 'g');
        point_set(cases[i].point, "fail", 0);
        expect_nothing_pinned();
    }

    /* A probe that fails otherwise leaves the range to the next client, if there is one. */
    point_set("gpu/get_pages", "fail", EIO);
    int error = registration_error(gpu, MIB);
    EXPECT(error == 0 || error == EFAULT);
    expect_nothing_pinned();
}

static void expect_with(const char* control, long value, CUdeviceptr gpu, int expected) {
    long before = control_get(control);

    control_set(control, value);
    EXPECT_EQ(registration_error(gpu, MIB), expected);
    control_set(control, before);
    expect_nothing_pinned();
}

static void unknown_structs(CUdeviceptr gpu) {
    expect_with("gpu/table_version", control_get("gpu/table_version") + 1, gpu, 0);
    expect_with("gpu/table_version", 0x00030000, gpu, EOPNOTSUPP);
    expect_with("gpu/table_version", 0x00010001, gpu, EOPNOTSUPP);
    expect_with("gpu/mapping_version", 0x00030003, gpu, EOPNOTSUPP);
    expect_with("gpu/page_size_code", 0, gpu, EOPNOTSUPP);
    expect_with("gpu/page_size_code", 2, gpu, EOPNOTSUPP);
    expect_with("provider/not_pci", 1, gpu, EOPNOTSUPP);
}

static void full_bar1(CUdeviceptr gpu) {
    long size = control_get("gpu/bar1_pages");

    control_set("gpu/bar1_pages", MIB / GPU_PAGE);
    struct ibv_mr* half = must_register(gpu, MIB / 2);
    EXPECT_EQ(registration_error(gpu, MIB), ENOMEM);
    struct ibv_mr* rest = must_register(gpu + MIB / 2, MIB / 2);
    EXPECT_EQ(module_counter("live_regions"), 2);
    EXPECT_EQ(module_counter("live_bytes"), MIB);
    /* Now not even the probe fits. */
    EXPECT_EQ(registration_error(gpu, 1), ENOMEM);
    EXPECT_EQ(ibv_dereg_mr(half) | ibv_dereg_mr(rest), 0);
    EXPECT_EQ(module_counter("live_regions") | module_counter("live_bytes"), 0);
    control_set("gpu/bar1_pages", size);
}

static void bad_ranges(CUdeviceptr gpu) {
    int file = open_offer();
    int status;

    EXPECT_EQ(offer_to(file, gpu, MIB), 0);
    const uint64_t refused[][2] = {
        {gpu, 0},          {gpu, UINT64_MAX}, {gpu, -gpu}, {gpu, 1ULL << 60},
        {gpu, 1ULL << 40}, {UINT64_MAX, 1},   {0, 1},      {(uintptr_t)&status, 1},
    };
    for (size_t i = 0; i < COUNT(refused); i++) {
        EXPECT_EQ(offer_to(file, refused[i][0], refused[i][1]), EFAULT);
    }
    /* The same address in another process is not that process's GPU memory. */
    if (fork() == 0) {
        _exit(offer_to(file, gpu, MIB) != EFAULT);
    }
    EXPECT(wait(&status) > 0 && status == 0);
    close(file);
    expect_nothing_pinned();
}

static void refused_unpin(void) {
    CUdeviceptr gpu = gpu_alloc(MIB);
    struct ibv_mr* mr = must_register(gpu, MIB);

    point_set("gpu/put_pages", "fail", EIO);
    EXPECT_EQ(ibv_dereg_mr(mr), 0);
    EXPECT_EQ(control_get("/sys/module/nvidia_peermem/refcnt"), 1);
    EXPECT_EQ(control_get("gpu/live_mappings"), 0);
    CUDA(cuMemFree_v2(gpu));
    expect_nothing_pinned();
}

void test_faults(int argc, char** argv) {
    rig_open();
    CUdeviceptr gpu = gpu_alloc(MIB);

    failing_calls(gpu);
    unknown_structs(gpu);
    full_bar1(gpu);
    bad_ranges(gpu);
    if (pins_are_revocable()) {
        refused_unpin();
    }
}

/* Registers with the nth allocation failing. Returns how far the countdown stayed from that one. */
static long offer_failing(long nth, CUdeviceptr gpu, size_t size, int* error) {
    int offer = open_offer();
    int countdown = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
    char text[24];

    EXPECT(pwrite(countdown, text, snprintf(text, sizeof(text), "%ld", nth), 0) > 0);
    *error = offer_to(offer, gpu, size);
    EXPECT(pread(countdown, text, sizeof(text), 0) > 0);
    EXPECT(pwrite(countdown, "0", 1, 0) > 0);
    close(countdown);
    close(offer);
    EXPECT(*error == 0 || *error == ENOMEM);
    expect_nothing_pinned();
    return strtol(text, NULL, 10);
}

static long count_allocations(CUdeviceptr gpu, size_t size) {
    enum { NEVER = 1000000 };
    long count = 0;
    int error;

    /* It settles once the IOMMU's caches are warm. */
    for (long before = -1, tries = 0; count != before; tries++) {
        EXPECT(tries < 20);
        before = count;
        count = NEVER - offer_failing(NEVER, gpu, size, &error);
        EXPECT_EQ(error, 0);
    }
    return count;
}

/* From the last backwards, because a failure in the IOMMU's code empties those caches. */
static void fail_in_turn(CUdeviceptr gpu, size_t size, long most) {
    long count = count_allocations(gpu, size);
    long nth = count;
    int fatal = 0;
    int error;

    for (; nth > 0 && nth > count - most; nth--) {
        offer_failing(nth, gpu, size, &error);
        fatal += error != 0;
    }
    printf("allocations %ld to %ld made to fail, %d of them fatal\n", nth + 1, count, fatal);
    EXPECT(fatal > 1);
}

/* Fails the allocations of a registration, one at a time. Needs failslab. */
void test_allocations(int argc, char** argv) {
    /* Enough runs that the table is a chain of two allocations. */
    const size_t chained = 160 * GPU_PAGE;

    rig_open();
    control_set("failslab/verbose", 0);
    control_set("failslab/ignore-gfp-wait", 0);
    control_set("gpu/layout", SCATTERED);
    CUdeviceptr gpu = gpu_alloc(chained);

    fail_in_turn(gpu, 3 * GPU_PAGE, LONG_MAX);
    /* The table is built last, after hundreds of the stand-in's allocations, which are all alike. */
    fail_in_turn(gpu, chained, 48);
}
