// SPDX-License-Identifier: MIT
#include "task.h"

enum { PATIENCE_SECONDS = 60, SETTLE_MICROSECONDS = 100000 };

static void* perform(void* argument) {
    struct task* task = argument;

    rig_enter_thread();
    switch (task->action) {
    case REGISTER:
        task->mr = try_register(task->gpu, GPU_PAGE);
        task->error = task->mr ? 0 : errno;
        break;
    case DEREGISTER:
        EXPECT_EQ(ibv_dereg_mr(task->mr), 0);
        break;
    case FREE:
        CUDA(cuMemFree_v2(task->gpu));
        break;
    case UNLOAD:
        task->error = unload_client();
        break;
    }
    task->done = true;
    return NULL;
}

void task_start(struct task* task) {
    EXPECT_EQ(pthread_create(&task->thread, NULL, perform, task), 0);
}

void task_start_held(struct task* task, const char* point, int skip) {
    double deadline = seconds() + PATIENCE_SECONDS;

    point_set(point, "skip", skip);
    point_set(point, "hold", HOLD_ARMED);
    task_start(task);
    while (point_get(point, "hold") != HOLD_WAITING) {
        expect_equal(!task->done && seconds() < deadline, 1, point, __FILE__, __LINE__);
        usleep(1000);
    }
}

void task_start_past(struct task* task, const char* point) {
    double deadline = seconds() + PATIENCE_SECONDS;
    long calls = point_get(point, "calls");

    task_start(task);
    while (!task->done && point_get(point, "calls") == calls) {
        expect_equal(seconds() < deadline, 1, point, __FILE__, __LINE__);
        usleep(1000);
    }
    for (int waited = 0; !task->done && waited < SETTLE_MICROSECONDS; waited += 1000) {
        usleep(1000);
    }
}

void task_finish(struct task* task) {
    double deadline = seconds() + PATIENCE_SECONDS;

    while (!task->done) {
        EXPECT(seconds() < deadline);
        usleep(1000);
    }
    EXPECT_EQ(pthread_join(task->thread, NULL), 0);
}
