/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The switches and counters of the ConnectX model. Each is a 32-bit register in the adapter's configuration space,
 * which a guest can reach whatever state the drivers are in. `connectx` reads and writes them by name, and each switch
 * is also a property of the QEMU device.
 */
#ifndef LAB_CONNECTX_CONTROLS_H
#define LAB_CONNECTX_CONTROLS_H

#define CONNECTX_CONTROLS_OFFSET 0x800

#define CONNECTX_SWITCHES(X)                                                                          \
    X(LINK_DOWN, "link-down")                                                                         \
    /* 1: the driver's reset cures the firmware. 2: it stays dead until this is set to 0. */          \
    X(CRASH, "crash")                                                                                 \
    /* Applications' work requests wait, while commands and the driver's own queue go on. */          \
    X(STALL, "stall")                                                                                 \
    /* A PCIe write is posted, so its loss is silent. A read that is refused is an error. */          \
    X(LOSE_GPU_WRITES, "lose-gpu-writes")                                                             \
    X(REFUSE_GPU_READS, "refuse-gpu-reads")                                                           \
    /* Requests for GPU memory go to an address that the IOMMU has not mapped. */                     \
    X(IOMMU_FAULTS, "iommu-faults")                                                                   \
    /* One page in each MiB of GPU memory is read and written as zeros. */                            \
    X(CORRUPT, "corrupt")                                                                             \
    /* The driver sees this when it next starts. */                                                   \
    X(NO_ON_DEMAND_PAGING, "no-on-demand-paging")                                                     \
    /* With 0, a work request within one guest is complete when the write to the doorbell returns. */ \
    X(LATENCY_MICROSECONDS, "latency-us")                                                             \
    /* Switches that are written while this is not 0 take effect after this much GPU traffic. */      \
    X(AFTER_GPU_KIB, "after-gpu-kib")

/* The first three count only for reliable connections. */
#define CONNECTX_COUNTERS(X)                \
    X(DOORBELLS, "doorbells")               \
    X(WORK_REQUESTS, "work-requests")       \
    X(COMPLETIONS, "completions")           \
    X(COMMANDS, "commands")                 \
    X(REFUSED_COMMANDS, "refused-commands") \
    X(GPU_KIB, "gpu-kib")                   \
    X(DATA_DIRECT_KIB, "data-direct-kib")

#define CONNECTX_ENUMERATOR(name, text) name,
enum connectx_control { CONNECTX_SWITCHES(CONNECTX_ENUMERATOR) CONNECTX_COUNTERS(CONNECTX_ENUMERATOR) CONTROL_COUNT };
enum { SWITCH_COUNT = DOORBELLS };

#endif
