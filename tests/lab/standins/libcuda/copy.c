// SPDX-License-Identifier: MIT
/*
 * Copies, finished as late as CUDA allows: one into GPU memory lands only at the next
 * synchronisation, unless the allocation has SYNC_MEMOPS. All streams share one queue.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "gpu_ioctl.h"
#include "internal.h"

enum side { PAGEABLE, PINNED, DEVICE };

struct copy {
    struct copy* next;
    CUdeviceptr to;
    CUdeviceptr from;
    size_t size;
    enum side to_side;
    enum side from_side;
    /* Pageable memory is read when the call is made, so the caller may reuse it. */
    char staged[];
};

static struct copy* queue;
static struct copy** queue_end = &queue;

static bool run(const struct copy* copy) {
    struct gpu_request in = {copy->to, copy->size, copy->from};
    struct gpu_request out = {copy->from, copy->size, copy->to};

    if (copy->to_side != DEVICE && copy->from_side != DEVICE) {
        memmove((void*)copy->to, (void*)copy->from, copy->size);
        return true;
    }
    if (copy->to_side == DEVICE && copy->from_side == DEVICE) {
        in.host = out.host = (uintptr_t)copy->staged;
    }
    return (copy->from_side != DEVICE || !ioctl(gpu_fd, GPU_COPY_OUT, &out)) &&
           (copy->to_side != DEVICE || !ioctl(gpu_fd, GPU_COPY_IN, &in));
}

CUresult copies_finish(void) {
    bool ok = true;

    pthread_mutex_lock(&memory_lock);
    while (queue) {
        struct copy* copy = queue;

        queue = copy->next;
        ok = run(copy) && ok;
        free(copy);
    }
    queue_end = &queue;
    pthread_mutex_unlock(&memory_lock);
    return ok ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

static CUresult classify(CUdeviceptr address, size_t size, enum side* side, bool* sync_memops) {
    struct allocation found;

    *side = PAGEABLE;
    if (!allocation_lookup(address, 1, &found)) {
        return address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    *side = found.on_host ? PINNED : DEVICE;
    *sync_memops = *sync_memops || found.sync_memops;
    return allocation_lookup(address, size, &found) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult enqueue(CUdeviceptr to, CUdeviceptr from, size_t size, bool async) {
    struct copy head = {.to = to, .from = from, .size = size};
    bool sync_memops = false;

    TRY(need_context());
    TRY(classify(to, size, &head.to_side, &sync_memops));
    TRY(classify(from, size, &head.from_side, &sync_memops));
    struct copy* copy = malloc(sizeof(*copy) + (head.to_side == PAGEABLE ? 0 : size));
    if (!copy) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *copy = head;
    if (head.from_side == PAGEABLE && head.to_side != PAGEABLE) {
        copy->from = (uintptr_t)memcpy(copy->staged, (void*)from, size);
    }
    pthread_mutex_lock(&memory_lock);
    *queue_end = copy;
    queue_end = &copy->next;
    pthread_mutex_unlock(&memory_lock);

    bool waits =
        head.to_side == PAGEABLE || (!async && (sync_memops || head.to_side == PINNED || head.from_side == PINNED));
    return waits ? copies_finish() : CUDA_SUCCESS;
}

static CUresult need_cuda_memory(CUdeviceptr address) {
    struct allocation found;

    TRY(need_context());
    return allocation_lookup(address, 1, &found) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
    return enqueue(to, from, size, false);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    return enqueue(to, from, size, true);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t size) {
    TRY(need_cuda_memory(to));
    return enqueue(to, (uintptr_t)from, size, false);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t size) {
    TRY(need_cuda_memory(from));
    return enqueue((uintptr_t)to, from, size, false);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size) {
    TRY(need_cuda_memory(from));
    return cuMemcpyHtoD_v2(to, (void*)from, size);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
    TRY(need_cuda_memory(to));
    return enqueue(to, (uintptr_t)from, size, true);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t size, CUstream stream) {
    TRY(need_cuda_memory(from));
    return enqueue((uintptr_t)to, from, size, true);
}

static CUresult fill(CUdeviceptr to, const void* value, size_t width, size_t count) {
    char* bytes = calloc(count + 1, width);

    if (!bytes) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        memcpy(bytes + i * width, value, width);
    }
    CUresult result = cuMemcpyHtoD_v2(to, bytes, count * width);
    free(bytes);
    return result;
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
    return fill(to, &value, sizeof(value), count);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
    return fill(to, &value, sizeof(value), count);
}

CUresult cuCtxSynchronize(void) {
    TRY(need_context());
    return copies_finish();
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    *stream = (CUstream)&queue;
    return need_context();
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    return need_context();
}

CUresult cuStreamSynchronize(CUstream stream) {
    return cuCtxSynchronize();
}

CUresult cuFlushGPUDirectRDMAWrites(int target, int scope) {
    return need_context();
}
