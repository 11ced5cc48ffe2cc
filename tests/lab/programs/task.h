/* SPDX-License-Identifier: MIT */
/* One call on a thread of its own, so that the test can stop it at a point and do something else. */
#ifndef LAB_TASK_H
#define LAB_TASK_H

#include <pthread.h>
#include <stdatomic.h>

#include "rig.h"

enum action { REGISTER, DEREGISTER, FREE, UNLOAD };

enum { HOLD_ARMED = 1, HOLD_WAITING };

struct task {
    enum action action;
    CUdeviceptr gpu;
    struct ibv_mr* mr;
    int error;
    atomic_bool done;
    pthread_t thread;
};

void task_start(struct task* task);
/* Returns once the task stands at the point, having let `skip` calls through. */
void task_start_held(struct task* task, const char* point, int skip);
/* Returns once the task has finished, or has stood still for a while beyond `point`. */
void task_start_past(struct task* task, const char* point);
/* A deadlock ends the test here. */
void task_finish(struct task* task);

#endif
