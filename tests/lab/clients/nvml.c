// SPDX-License-Identifier: MIT
/* A stand-in for NVML, with one GPU that has no NVLink. */
#include <stddef.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3 };

#define RETURNS(result, name) \
    int name(void) {          \
        return result;        \
    }

static int the_gpu;

const char* nvmlErrorString(int result) {
    return result == NOT_SUPPORTED ? "Not Supported" : "Invalid Argument";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = 1;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
    *device = &the_gpu;
    return index == 0 ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetHandleByIndex(unsigned index, void** device) {
    return nvmlDeviceGetHandleByIndex_v2(index, device);
}

int nvmlDeviceGetHandleByPciBusId(const char* id, void** device) {
    return nvmlDeviceGetHandleByIndex_v2(0, device);
}

int nvmlDeviceGetIndex(void* device, unsigned* index) {
    *index = 0;
    return SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(void* device, int* major, int* minor) {
    *major = 9;
    *minor = 0;
    return SUCCESS;
}

int nvmlDeviceGetP2PStatus(void* one, void* other, int capability, int* status) {
    *status = SUCCESS;
    return SUCCESS;
}

RETURNS(SUCCESS, nvmlInit)
RETURNS(SUCCESS, nvmlInit_v2)
RETURNS(SUCCESS, nvmlShutdown)
/* NCCL looks these up by name, so the linker cannot tell that they are needed. */
RETURNS(NOT_SUPPORTED, nvmlDeviceGetFieldValues)
RETURNS(NOT_SUPPORTED, nvmlDeviceGetGpuFabricInfoV)
RETURNS(NOT_SUPPORTED, nvmlDeviceGetNvLinkCapability)
RETURNS(NOT_SUPPORTED, nvmlDeviceGetNvLinkRemotePciInfo)
RETURNS(NOT_SUPPORTED, nvmlDeviceGetNvLinkState)
