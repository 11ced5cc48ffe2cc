// SPDX-License-Identifier: MIT
/* Contexts, and each thread's stack of them. */
#include <stdatomic.h>
#include <stdlib.h>

#include "internal.h"

enum { STACK_DEPTH = 16 };

struct CUctx_st {
    atomic_int references;
};

static struct CUctx_st primary;
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local int depth;

CUresult need_context(void) {
    TRY(need_driver());
    return depth && stack[depth - 1]->references > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult release(CUcontext context) {
    if (!context || context->references <= 0) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    if (--context->references == 0) {
        allocations_free_all(context);
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    TRY(need_device(device));
    primary.references++;
    *context = &primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    TRY(need_device(device));
    return release(&primary);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return cuDevicePrimaryCtxRelease_v2(device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    TRY(need_device(device));
    allocations_free_all(&primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    *flags = 0;
    *active = primary.references > 0;
    return need_device(device);
}

/* A context is never freed, so that using a destroyed one is an error and not a crash. */
CUresult cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
    TRY(need_device(device));
    *context = calloc(1, sizeof(**context));
    if (!*context) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    (*context)->references = 1;
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    TRY(need_driver());
    if (depth && stack[depth - 1] == context) {
        depth--;
    }
    return release(context);
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    TRY(need_driver());
    if (!context || depth == STACK_DEPTH) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
    TRY(need_driver());
    if (!depth) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    depth--;
    if (context) {
        *context = stack[depth];
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    TRY(need_driver());
    if (depth) {
        depth--;
    }
    return context ? cuCtxPushCurrent_v2(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = depth ? stack[depth - 1] : NULL;
    return need_driver();
}

/* The stand-in runs no GPU code. */
CUresult cuModuleLoadData(void** module, const void* image) {
    TRY(need_context());
    return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
}

CUresult cuCtxGetDevice(CUdevice* device) {
    *device = 0;
    return need_context();
}
