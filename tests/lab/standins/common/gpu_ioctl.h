/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the stand-in libcuda asks of the stand-in nvidia.ko. */
#ifndef LAB_GPU_IOCTL_H
#define LAB_GPU_IOCTL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define GPU_DEVICE "nvidia-uvm"
#define GPU_PAGE_BYTES 0x10000UL

struct gpu_request {
    __u64 address;
    __u64 length;
    __u64 host;
};

#define GPU_ALLOC _IOW('G', 1, struct gpu_request)
#define GPU_FREE _IOW('G', 2, struct gpu_request)
#define GPU_COPY_IN _IOW('G', 3, struct gpu_request)
#define GPU_COPY_OUT _IOW('G', 4, struct gpu_request)
/* Returns 1 for a GB10 and 0 for an H100. */
#define GPU_IS_GB10 _IO('G', 5)
/* Returns the descriptor of a dma-buf. */
#define GPU_EXPORT_RANGE _IOW('G', 6, struct gpu_request)
/* Returns the PCI bus times 256, plus the slot times 8. */
#define GPU_BUS_AND_SLOT _IO('G', 7)

#endif
