// SPDX-License-Identifier: MIT
/* Virtual memory management. A handle is only its size: the memory comes into being when it is mapped. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "gpu_ioctl.h"
#include "internal.h"

static CUresult need_whole_units(size_t size) {
    TRY(need_driver());
    return size && size % ALIGNMENT == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetAllocationGranularity(size_t* unit, const CUmemAllocationProp* properties, int kind) {
    *unit = ALIGNMENT;
    return need_device(properties->location.id);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
                     uint64_t flags) {
    *handle = size;
    /* Without the flag the real driver would refuse the memory to an adapter later. */
    return properties->gpuDirectRDMACapable == !is_gb10 ? need_whole_units(size) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return need_whole_units(handle);
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr wish, uint64_t flags) {
    TRY(need_whole_units(size));
    *address = (uintptr_t)reserve(size, PROT_NONE);
    return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
    TRY(need_whole_units(size));
    return munmap((void*)address, size) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  uint64_t flags) {
    TRY(need_whole_units(size == handle && !offset ? size : 0));
    struct allocation* entry = malloc(sizeof(*entry));

    if (!entry || ioctl(gpu_fd, GPU_ALLOC, &(struct gpu_request){address, size, 0})) {
        free(entry);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    /* Such memory belongs to no context. */
    *entry = (struct allocation){NULL, NULL, address, size, size, .is_vmm = true};
    allocation_add(entry);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
    TRY(need_whole_units(size));
    return allocation_free(NULL, address, false) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const void* access, size_t count) {
    return need_whole_units(size);
}
