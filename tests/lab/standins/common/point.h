/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A point is a place in a stand-in where a test can count, stop or fail a call.
 * Each has a folder in debugfs:
 *
 *   calls  how often it was reached
 *   skip   let this many calls through before `hold` and `fail` apply
 *   hold   write 1: the next caller stops, unkillably, and the file reads 2; write 0: it goes on
 *   fail   write an errno: the next caller gets it, once
 */
#ifndef LAB_POINT_H
#define LAB_POINT_H

#include <linux/atomic.h>
#include <linux/debugfs.h>
#include <linux/delay.h>

enum { LAB_HOLD_OFF, LAB_HOLD_ARMED, LAB_HOLD_WAITING };

struct lab_point {
    const char* name;
    atomic_t calls;
    atomic_t skip;
    atomic_t hold;
    atomic_t fail;
};

/* The lab fails a run on any kernel warning, so a breach of contract cannot go unnoticed. */
#define lab_breach(condition, text, ...) WARN(condition, "contract breach: " text "\n", ##__VA_ARGS__)

static inline int lab_point_pass(struct lab_point* point) {
    might_sleep();
    atomic_inc(&point->calls);
    if (atomic_add_unless(&point->skip, -1, 0)) {
        return 0;
    }
    if (atomic_cmpxchg(&point->hold, LAB_HOLD_ARMED, LAB_HOLD_WAITING) == LAB_HOLD_ARMED) {
        while (atomic_read(&point->hold) == LAB_HOLD_WAITING) {
            msleep(1);
        }
    }
    return -atomic_xchg(&point->fail, 0);
}

static inline void lab_points_publish(struct dentry* parent, struct lab_point* points, int count) {
    int i;

    for (i = 0; i < count; i++) {
        struct dentry* folder = debugfs_create_dir(points[i].name, parent);

        debugfs_create_atomic_t("calls", 0644, folder, &points[i].calls);
        debugfs_create_atomic_t("skip", 0644, folder, &points[i].skip);
        debugfs_create_atomic_t("hold", 0644, folder, &points[i].hold);
        debugfs_create_atomic_t("fail", 0644, folder, &points[i].fail);
    }
}

#endif
