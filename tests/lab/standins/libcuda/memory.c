// SPDX-License-Identifier: MIT
/* Allocations. GPU memory is an inaccessible, 2 MiB-aligned range of the process, as on real hardware. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "gpu_ioctl.h"
#include "internal.h"

pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation* allocations;

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

char* reserve(size_t size, int protection) {
    char* mapped = mmap(NULL, size + ALIGNMENT, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (mapped == MAP_FAILED) {
        return NULL;
    }
    size_t lead = round_up((size_t)mapped, ALIGNMENT) - (size_t)mapped;
    munmap(mapped, lead);
    munmap(mapped + lead + size, ALIGNMENT - lead);
    return mapped + lead;
}

void allocation_add(struct allocation* entry) {
    static uint64_t last_id;

    pthread_mutex_lock(&memory_lock);
    entry->next = allocations;
    entry->id = ++last_id;
    allocations = entry;
    pthread_mutex_unlock(&memory_lock);
}

static CUresult allocate(CUdeviceptr* address, size_t size, bool on_host) {
    CUcontext context;

    TRY(need_context());
    TRY(cuCtxGetCurrent(&context));
    if (!size || size > TOTAL_MEMORY) {
        return size ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    }
    size_t reserved = round_up(size, ALIGNMENT);
    struct allocation* entry = malloc(sizeof(*entry));
    char* range = reserve(reserved, on_host ? PROT_READ | PROT_WRITE : PROT_NONE);
    struct gpu_request request = {.address = (uintptr_t)range, .length = round_up(size, GPU_PAGE_BYTES)};

    if (!entry || !range || (!on_host && ioctl(gpu_fd, GPU_ALLOC, &request))) {
        if (range) {
            munmap(range, reserved);
        }
        free(entry);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *entry = (struct allocation){NULL, context, request.address, size, reserved, .on_host = on_host};
    allocation_add(entry);
    *address = request.address;
    return CUDA_SUCCESS;
}

/* Frees one allocation: the one at `address`, or with a context any of its own. */
bool allocation_free(CUcontext context, CUdeviceptr address, bool on_host) {
    struct allocation** link = &allocations;

    copies_finish();
    pthread_mutex_lock(&memory_lock);
    while (*link &&
           (context ? (*link)->context != context : (*link)->address != address || (*link)->on_host != on_host)) {
        link = &(*link)->next;
    }
    struct allocation* entry = *link;
    if (entry) {
        *link = entry->next;
    }
    pthread_mutex_unlock(&memory_lock);
    if (!entry) {
        return false;
    }
    if (!entry->on_host) {
        ioctl(gpu_fd, GPU_FREE, &(struct gpu_request){.address = entry->address});
    }
    if (!entry->is_vmm) {
        munmap((void*)entry->address, entry->reserved);
    }
    free(entry);
    return true;
}

void allocations_free_all(CUcontext context) {
    while (allocation_free(context, 0, false)) {
    }
}

static struct allocation* find_locked(CUdeviceptr address, size_t size) {
    for (struct allocation* entry = allocations; entry; entry = entry->next) {
        size_t offset = address - entry->address;

        if (offset < entry->size && size <= entry->size - offset) {
            return entry;
        }
    }
    return NULL;
}

bool allocation_lookup(CUdeviceptr address, size_t size, struct allocation* found) {
    pthread_mutex_lock(&memory_lock);
    struct allocation* entry = find_locked(address, size);
    if (entry) {
        *found = *entry;
    }
    pthread_mutex_unlock(&memory_lock);
    return entry != NULL;
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t size) {
    return allocate(address, size, false);
}

CUresult cuMemAllocHost_v2(void** address, size_t size) {
    CUdeviceptr allocated;

    TRY(allocate(&allocated, size, true));
    *address = (void*)allocated;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) {
    return cuMemAllocHost_v2(address, size);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    TRY(need_driver());
    return !address || allocation_free(NULL, address, false) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemFreeHost(void* address) {
    TRY(need_driver());
    return allocation_free(NULL, (uintptr_t)address, true) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* device_address, void* address, unsigned flags) {
    struct allocation found;

    TRY(need_context());
    *device_address = (uintptr_t)address;
    return allocation_lookup(*device_address, 1, &found) && found.on_host ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetInfo_v2(size_t* free_bytes, size_t* total_bytes) {
    TRY(need_context());
    *free_bytes = *total_bytes = TOTAL_MEMORY;
    pthread_mutex_lock(&memory_lock);
    for (struct allocation* entry = allocations; entry; entry = entry->next) {
        *free_bytes -= entry->on_host ? 0 : entry->reserved;
    }
    pthread_mutex_unlock(&memory_lock);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
    struct allocation found;

    TRY(need_context());
    if (!allocation_lookup(address, 1, &found)) {
        return CUDA_ERROR_NOT_FOUND;
    }
    if (base) {
        *base = found.address;
    }
    if (size) {
        *size = found.size;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr address, size_t size, int type, uint64_t flags) {
    TRY(need_context());
    if (is_gb10) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    int descriptor = type == 1 ? ioctl(gpu_fd, GPU_EXPORT_RANGE, &(struct gpu_request){address, size, 0}) : -1;
    if (descriptor < 0) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *(int*)handle = descriptor;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, int attribute, CUdeviceptr address) {
    enum { CONTEXT = 1, MEMORY_TYPE, DEVICE_POINTER, BUFFER_ID = 7, IS_MANAGED, DEVICE_ORDINAL };
    enum { RANGE_START = 11, RANGE_SIZE, IS_RDMA_CAPABLE = 15 };
    enum { HOST_MEMORY = 1, DEVICE_MEMORY };
    struct allocation found;

    TRY(need_driver());
    if (!allocation_lookup(address, 1, &found)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    switch (attribute) {
    case CONTEXT:
        *(CUcontext*)value = found.context;
        break;
    case MEMORY_TYPE:
        *(unsigned*)value = found.on_host ? HOST_MEMORY : DEVICE_MEMORY;
        break;
    case DEVICE_POINTER:
        *(CUdeviceptr*)value = address;
        break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        *(unsigned*)value = found.sync_memops;
        break;
    case BUFFER_ID:
        *(uint64_t*)value = found.id;
        break;
    case IS_MANAGED:
    case DEVICE_ORDINAL:
        *(unsigned*)value = 0;
        break;
    case RANGE_START:
        *(CUdeviceptr*)value = found.address;
        break;
    case RANGE_SIZE:
        *(size_t*)value = found.size;
        break;
    case IS_RDMA_CAPABLE:
        *(unsigned*)value = !found.on_host && !is_gb10;
        break;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void* value, int attribute, CUdeviceptr address) {
    TRY(need_driver());
    pthread_mutex_lock(&memory_lock);
    struct allocation* entry = attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS ? find_locked(address, 1) : NULL;
    CUresult result = !entry ? CUDA_ERROR_INVALID_VALUE : (entry->is_vmm ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS);
    if (result == CUDA_SUCCESS) {
        entry->sync_memops = *(const unsigned*)value != 0;
    }
    pthread_mutex_unlock(&memory_lock);
    return result;
}
