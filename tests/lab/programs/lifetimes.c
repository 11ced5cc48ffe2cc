// SPDX-License-Identifier: MIT
/* Regions that outlive their process or are ended by another, and unloading at the worst moments. */
#include <signal.h>
#include <sys/wait.h>

#include "task.h"

#define REFERENCES "/sys/module/nvidia_peermem/refcnt"

static void expect_exit(int expected) {
    int status;

    EXPECT(wait(&status) > 0);
    EXPECT_EQ(status, expected);
}

/* With an heir, the last close of both devices happens in a process that never registered. */
static void owner_dies(bool leaves_heir) {
    int heir_waits[2];
    char unused;

    EXPECT_EQ(pipe(heir_waits), 0);
    if (fork() == 0) {
        close(heir_waits[1]);
        rig_open();
        must_register(gpu_alloc(MIB), MIB);
        if (leaves_heir && fork() == 0) {
            _exit((int)read(heir_waits[0], &unused, 1));
        }
        raise(SIGKILL);
    }
    expect_exit(SIGKILL);
    EXPECT_EQ(control_get("gpu/live_pins"), leaves_heir);
    close(heir_waits[0]);
    close(heir_waits[1]);
    control_await("gpu/live_buffers", 0);
    control_await("provider/live_umems", 0);
    expect_nothing_pinned();
}

static void unload_during_probe(void) {
    struct task registering = {.action = REGISTER, .gpu = gpu_alloc(GPU_PAGE)};

    task_start_held(&registering, "gpu/get_pages", 0);
    EXPECT_EQ(unload_client(), EWOULDBLOCK);
    point_set("gpu/get_pages", "hold", 0);
    task_finish(&registering);
    EXPECT_EQ(unload_client(), EWOULDBLOCK);
    EXPECT_EQ(ibv_dereg_mr(registering.mr), 0);
}

/* The stand-in complains if the table is freed under the child's unmap. */
static void free_while_a_child_unmaps(void) {
    struct task freeing = {.action = FREE, .gpu = gpu_alloc(GPU_PAGE)};
    struct ibv_mr* mr = must_register(freeing.gpu, GPU_PAGE);

    point_set("gpu/dma_unmap", "hold", HOLD_ARMED);
    if (fork() == 0) {
        _exit(ibv_dereg_mr(mr));
    }
    control_await("gpu/dma_unmap/hold", HOLD_WAITING);
    task_start_past(&freeing, "gpu/callback");
    point_set("gpu/dma_unmap", "hold", 0);
    task_finish(&freeing);
    expect_exit(0);
    expect_nothing_pinned();
}

/* Ends with the module unloaded. */
static void deregistered_by_a_child(void) {
    struct task freeing = {.action = FREE, .gpu = gpu_alloc(GPU_PAGE)};
    struct task unloading = {.action = UNLOAD};
    struct ibv_mr* mr = must_register(freeing.gpu, GPU_PAGE);

    if (fork() == 0) {
        _exit(ibv_dereg_mr(mr));
    }
    expect_exit(0);
    /* The adapter may now be removed, so no mapping may point to it. */
    EXPECT_EQ(control_get("gpu/live_mappings"), 0);
    if (!pins_are_revocable()) {
        expect_nothing_pinned();
        EXPECT_EQ(unload_client(), 0);
        return;
    }

    /* The callback is still armed, so the module must stay, and then outwait the callback. */
    EXPECT_EQ(unload_client(), EWOULDBLOCK);
    task_start_held(&freeing, "gpu/called_back", 0);
    EXPECT_EQ(control_get(REFERENCES), 0);
    task_start_past(&unloading, "gpu/get_pages");
    bool waited_for_callback = !unloading.done;
    point_set("gpu/called_back", "hold", 0);
    EXPECT(waited_for_callback);
    task_finish(&freeing);
    task_finish(&unloading);
    EXPECT_EQ(unloading.error, 0);
    EXPECT_EQ(control_get("gpu/live_pins"), 0);
}

void test_lifetimes(int argc, char** argv) {
    owner_dies(false);
    owner_dies(true);
    rig_open();
    unload_during_probe();
    free_while_a_child_unmaps();
    deregistered_by_a_child();
    EXPECT_EQ(registration_error(gpu_alloc(GPU_PAGE), 1), EFAULT);
}
