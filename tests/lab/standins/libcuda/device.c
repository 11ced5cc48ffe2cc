// SPDX-License-Identifier: MIT
/* Start-up and the one GPU: an H100 or a GB10, as the stand-in nvidia.ko says. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "gpu_ioctl.h"
#include "internal.h"

int gpu_fd = -1;
bool is_gb10;
static bool forked;
static int bus, slot;
static char bus_id[32];

static void note_fork(void) {
    forked = true;
}

static void open_driver(void) {
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");

    if (!visible || visible[0] == '0') {
        gpu_fd = open("/dev/" GPU_DEVICE, O_RDWR | O_CLOEXEC);
        is_gb10 = ioctl(gpu_fd, GPU_IS_GB10) == 1;
        int address = ioctl(gpu_fd, GPU_BUS_AND_SLOT);
        bus = address >> 8;
        slot = address >> 3 & 0x1f;
        snprintf(bus_id, sizeof(bus_id), "0000:%02X:%02X.0", bus, slot);
    }
    pthread_atfork(NULL, NULL, note_fork);
}

CUresult cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (flags) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    pthread_once(&once, open_driver);
    return gpu_fd < 0 ? CUDA_ERROR_NO_DEVICE : need_driver();
}

CUresult need_driver(void) {
    return gpu_fd < 0 || forked ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

CUresult need_device(CUdevice device) {
    TRY(need_driver());
    return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
    *version = 13000;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    *device = ordinal;
    return need_device(ordinal);
}

CUresult cuDeviceGetCount(int* count) {
    TRY(need_driver());
    *count = 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
    TRY(need_device(device));
    snprintf(name, size, "%s", is_gb10 ? "NVIDIA GB10" : "NVIDIA H100 (stand-in)");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
    TRY(need_device(device));
    snprintf(id, size, "%s", bus_id);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice* device, const char* id) {
    return cuDeviceGet(device, strcasecmp(id, bus_id) == 0 ? 0 : -1);
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
    *bytes = TOTAL_MEMORY;
    return need_device(device);
}

CUresult cuDeviceGetAttribute(int* value, int attribute, CUdevice device) {
    enum { PCI_BUS = 33, PCI_SLOT = 34, LAST_ATTRIBUTE = 147 };
    /* Anything not listed is 0. */
    static const struct {
        int attribute, h100, gb10;
    } values[] = {
        {1, 1024, 1024}, /* threads per block */
        {10, 32, 32},    /* warp size */
        {16, 132, 48},   /* multiprocessors */
        {18, 0, 1},      /* integrated */
        {19, 1, 1},      /* can map host memory */
        {41, 1, 1},      /* unified addressing */
        {75, 9, 12},     /* compute capability, major */
        {76, 0, 1},      /* and minor */
        {110, 1, 0},     /* GPUDirect RDMA with VMM */
        {116, 1, 0},     /* GPUDirect RDMA */
        {117, 1, 1},     /* flush options */
        {118, 100, 100}, /* write ordering */
        {124, 1, 0},     /* dma-buf */
    };

    TRY(need_device(device));
    if (attribute < 1 || attribute > LAST_ATTRIBUTE) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *value = attribute == PCI_BUS ? bus : attribute == PCI_SLOT ? slot : 0;
    for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++) {
        if (values[i].attribute == attribute) {
            *value = is_gb10 ? values[i].gb10 : values[i].h100;
        }
    }
    return CUDA_SUCCESS;
}
