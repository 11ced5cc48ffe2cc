// SPDX-License-Identifier: MIT
/* Looking up errors and entry points by name. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

#define ERROR(code, text) \
    { code, #code, text }

static const struct {
    CUresult code;
    const char* name;
    const char* text;
} errors[] = {
    ERROR(CUDA_SUCCESS, "no error"),
    ERROR(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
    ERROR(CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ERROR(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    ERROR(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "PTX JIT compiler library not found"),
    ERROR(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    ERROR(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
    ERROR(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static CUresult describe(CUresult error, const char** text, bool name) {
    *text = NULL;
    for (size_t i = 0; i < sizeof(errors) / sizeof(*errors); i++) {
        if (errors[i].code == error) {
            *text = name ? errors[i].name : errors[i].text;
        }
    }
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char** text) {
    return describe(error, text, true);
}

CUresult cuGetErrorString(CUresult error, const char** text) {
    return describe(error, text, false);
}

/* Callers give the plain name and a CUDA version, and get that version's variant. */
static void* entry_point(const char* name, int version) {
    void* self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int second_since = strcmp(name, "cuGetProcAddress") == 0 ? 12000 : 3020;
    char second[128];
    void* function = NULL;

    if (self && strncmp(name, "cu", 2) == 0 && !strstr(name, "_v2")) {
        snprintf(second, sizeof(second), "%s_v2", name);
        function = version >= second_since ? dlsym(self, second) : NULL;
        function = function ? function : dlsym(self, name);
    }
    if (self) {
        dlclose(self);
    }
    return function;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, uint64_t flags) {
    *function = entry_point(name, version);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags, int* status) {
    *function = entry_point(name, version);
    if (status) {
        *status = *function == NULL;
    }
    return CUDA_SUCCESS;
}
