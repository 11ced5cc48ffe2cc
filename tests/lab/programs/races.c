// SPDX-License-Identifier: MIT
/* Forces a free into every gap of registration, deregistration and transfer. */
#include "task.h"

static struct ibv_mr* host_mr;

/* After a free, a revocable region must be dead; a persistent one keeps the old memory alive. */
static void expect_freed(struct ibv_mr* mr) {
    EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, host_mr, mr), pins_are_revocable() ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
    EXPECT_EQ(ibv_dereg_mr(mr), 0);
}

static void free_while_held(struct task* held, const char* point, int skip) {
    struct task freeing = {.action = FREE, .gpu = held->gpu};

    task_start_held(held, point, skip);
    task_start_past(&freeing, "provider/invalidate");
    point_set(point, "hold", 0);
    task_finish(&freeing);
    task_finish(held);
}

static void free_during_registration(const char* point, int skip, bool has_pinned) {
    struct task registering = {.action = REGISTER, .gpu = gpu_alloc(GPU_PAGE)};
    bool in_exempt_window = pins_are_revocable() && strcmp(point, "gpu/dma_map") == 0;
    bool after_client = strcmp(point, "provider/mapped") == 0;
    long exempt = control_get("gpu/exempt_map_after_free");

    free_while_held(&registering, point, skip);
    if (pins_are_revocable() ? !after_client : !has_pinned) {
        EXPECT_EQ(registering.error, EFAULT);
    } else if (registering.mr) {
        expect_freed(registering.mr);
    } else {
        /* The provider with nine callbacks fails a registration that was invalidated early. */
        EXPECT(pins_are_revocable() && registering.error == EINVAL);
    }
    EXPECT_EQ(control_get("gpu/exempt_map_after_free") - exempt, in_exempt_window);
    expect_nothing_pinned();
}

static struct task deregistration(void) {
    CUdeviceptr gpu = gpu_alloc(GPU_PAGE);

    return (struct task){.action = DEREGISTER, .gpu = gpu, .mr = must_register(gpu, GPU_PAGE)};
}

static void free_during_deregistration(const char* point) {
    struct task deregistering = deregistration();

    free_while_held(&deregistering, point, 0);
    expect_nothing_pinned();
}

/* The free holds the driver's lock throughout; another buffer's registration queues behind it. */
static void deregistration_during_free(const char* point) {
    struct task deregistering = deregistration();
    struct task freeing = {.action = FREE, .gpu = deregistering.gpu};
    struct task bystander = {.action = REGISTER, .gpu = gpu_alloc(GPU_PAGE)};

    task_start_held(&freeing, point, 0);
    task_start_past(&deregistering, "provider/release");
    task_start(&bystander);
    usleep(100000);
    point_set(point, "hold", 0);
    task_finish(&freeing);
    task_finish(&deregistering);
    task_finish(&bystander);
    EXPECT(bystander.mr);
    EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, host_mr, bystander.mr), IBV_WC_SUCCESS);
    EXPECT_EQ(ibv_dereg_mr(bystander.mr), 0);
    CUDA(cuMemFree_v2(bystander.gpu));
    expect_nothing_pinned();
}

/* An unpin on its way to the driver must not hit a newer pin whose table got the same address. */
static void late_unpin(void) {
    struct task deregistering = deregistration();

    task_start_held(&deregistering, "gpu/put_pages", 0);
    CUDA(cuMemFree_v2(deregistering.gpu));
    struct task newer = {.action = REGISTER, .gpu = gpu_alloc(GPU_PAGE)};
    task_start(&newer);
    usleep(200000);
    EXPECT_EQ(control_get("gpu/live_pins"), 0);
    point_set("gpu/put_pages", "hold", 0);
    task_finish(&deregistering);
    task_finish(&newer);
    EXPECT_EQ(control_get("gpu/live_pins"), 1);
    CUDA(cuMemFree_v2(newer.gpu));
    expect_freed(newer.mr);
}

static void free_during_transfer(void) {
    CUdeviceptr gpu = gpu_alloc(host_mr->length);
    struct ibv_mr* mr = must_register(gpu, host_mr->length);
    long revocations = module_counter("revocations");
    struct link link = link_open();

    link_post(&link, IBV_WR_RDMA_WRITE, host_mr, mr);
    CUDA(cuMemFree_v2(gpu));
    enum ibv_wc_status status = link_wait(&link);
    EXPECT(status == IBV_WC_SUCCESS || pins_are_revocable());
    link_close(&link);
    EXPECT_EQ(module_counter("revocations") - revocations, pins_are_revocable());
    expect_freed(mr);
    expect_nothing_pinned();
}

void test_races(int argc, char** argv) {
    static char host[MIB];
    static const struct {
        const char* point;
        int skip;
        bool has_pinned;
    } gaps[] = {
        {"gpu/get_pages", 0, false},     {"gpu/got_pages", 0, false}, {"gpu/put_pages", 0, false},
        {"provider/acquired", 0, false}, {"gpu/get_pages", 1, false}, {"gpu/got_pages", 1, true},
        {"provider/pinned", 0, true},    {"gpu/dma_map", 0, true},    {"gpu/dma_mapped", 0, true},
        {"provider/mapped", 0, true},
    };

    rig_open();
    host_mr = must_register((uintptr_t)host, sizeof(host));
    long racy_unmaps = control_get("gpu/racy_unmaps");
    for (size_t i = 0; i < COUNT(gaps); i++) {
        free_during_registration(gaps[i].point, gaps[i].skip, gaps[i].has_pinned);
    }
    free_during_deregistration("provider/unmap");
    free_during_deregistration("provider/release");
    free_during_deregistration("gpu/put_pages");
    if (pins_are_revocable()) {
        deregistration_during_free("gpu/callback");
        deregistration_during_free("provider/invalidate");
        deregistration_during_free("provider/looked_up");
        deregistration_during_free("gpu/called_back");
        late_unpin();
    } else {
        free_during_deregistration("gpu/dma_unmap");
    }
    free_during_transfer();
    EXPECT_EQ(control_get("gpu/racy_unmaps"), racy_unmaps);
}

/* A GPU that refuses persistent pins is served all the same, and a free then revokes. */
void test_fallback(int argc, char** argv) {
    static char host[GPU_PAGE];

    rig_open();
    host_mr = must_register((uintptr_t)host, sizeof(host));
    control_set("gpu/can_pin_persistently", 0);
    CUdeviceptr gpu = gpu_alloc(GPU_PAGE);
    struct ibv_mr* mr = must_register(gpu, GPU_PAGE);
    EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, host_mr, mr), IBV_WC_SUCCESS);
    CUDA(cuMemFree_v2(gpu));
    EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, host_mr, mr), IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(ibv_dereg_mr(mr), 0);
    expect_nothing_pinned();
    control_set("gpu/can_pin_persistently", 1);
}
