// SPDX-License-Identifier: GPL-2.0
/* What happens when a test throws a switch. */
#include "queue_pair.h"

static void resume(void* number, void* qp, void* unused) {
    requester_run(qp);
}

static void apply(struct adapter* adapter, enum connectx_control control, u32 value) {
    if (adapter->controls[control] == value) {
        return;
    }
    adapter->controls[control] = value;
    if (control == LINK_DOWN) {
        adapter->port.times_down += value != 0;
        port_changed(adapter);
    } else if (control == STALL && !value) {
        g_hash_table_foreach(adapter->objects[QUEUE_PAIR], resume, NULL);
    } else if (control == CRASH && !value) {
        firmware_restart(adapter);
    }
}

void controls_write(struct adapter* adapter, enum connectx_control control, u32 value) {
    if (control == AFTER_GPU_KIB) {
        memcpy(adapter->delayed_switches, adapter->controls, sizeof(adapter->delayed_switches));
        adapter->delayed_switches[AFTER_GPU_KIB] = 0;
        adapter->delay_ends_at = adapter->gpu_bytes + value * KiB;
        adapter->controls[AFTER_GPU_KIB] = value;
    } else if (adapter->controls[AFTER_GPU_KIB]) {
        adapter->delayed_switches[control] = value;
    } else {
        apply(adapter, control, value);
    }
}

void controls_count_gpu_bytes(struct adapter* adapter, u64 bytes, bool by_data_direct) {
    adapter->gpu_bytes += bytes;
    adapter->data_direct_bytes += by_data_direct ? bytes : 0;
    adapter->controls[GPU_KIB] = adapter->gpu_bytes / KiB;
    adapter->controls[DATA_DIRECT_KIB] = adapter->data_direct_bytes / KiB;
    if (adapter->controls[AFTER_GPU_KIB] && adapter->gpu_bytes >= adapter->delay_ends_at) {
        for (int control = 0; control < SWITCH_COUNT; control++) {
            apply(adapter, control, adapter->delayed_switches[control]);
        }
    }
}
