// SPDX-License-Identifier: MIT
/* What UCX calls in libcuda and our own programs do not. It is linked with the stand-in's other files. */
#include <string.h>

#include "internal.h"

#pragma GCC visibility push(default)

/* Unlike the call for one attribute, this succeeds on memory that CUDA does not know. */
CUresult cuPointerGetAttributes(unsigned count, const int* attributes, void** values, CUdeviceptr address) {
    /* Those that are as wide as a pointer: the context, two addresses, the id, the range, and the pool. */
    const unsigned wide = 1U << 1 | 1U << 3 | 1U << 4 | 1U << 7 | 1U << 11 | 1U << 12 | 1U << 17;

    TRY(need_driver());
    for (unsigned i = 0; i < count; i++) {
        if (cuPointerGetAttribute(values[i], attributes[i], address) != CUDA_SUCCESS) {
            memset(values[i], 0, (wide >> attributes[i] & 1) ? sizeof(uint64_t) : sizeof(int));
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
    struct allocation found;

    return allocation_lookup((uintptr_t)address, 1, &found) && found.is_vmm ? CUDA_ERROR_NOT_SUPPORTED
                                                                            : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
    TRY(context ? need_driver() : cuCtxGetCurrent(&context));
    *id = (uintptr_t)context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned* version) {
    *version = 3020;
    return need_driver();
}

CUresult cuDeviceGetUuid_v2(char* uuid, CUdevice device) {
    memset(uuid, 1, 16);
    return need_device(device);
}

CUresult cuDeviceGetUuid(char* uuid, CUdevice device) {
    return cuDeviceGetUuid_v2(uuid, device);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return cuMemcpyAsync(to, from, size, stream);
}

/* All streams share one queue, so an event has happened once that is empty. */
CUresult cuEventCreate(void** event, unsigned flags) {
    *event = event;
    return need_context();
}

CUresult cuEventRecord(void* event, CUstream stream) {
    return need_driver();
}

CUresult cuEventQuery(void* event) {
    TRY(need_driver());
    return copies_finish();
}

CUresult cuEventDestroy_v2(void* event) {
    return need_driver();
}

/* The stand-in copies with the CPU, so nothing needs to be pinned for it. */
CUresult cuMemHostRegister_v2(void* address, size_t size, unsigned flags) {
    return need_context();
}

CUresult cuMemHostUnregister(void* address) {
    return need_context();
}
