/* The CUDA half of the bridge: detects device memory, and exports it as a dma-buf. */
#include "bridge/gpu_range.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <unistd.h>

typedef unsigned long long device_pointer;

enum { ATTRIBUTE_CONTEXT = 1, ATTRIBUTE_MEMORY_TYPE = 2, ATTRIBUTE_IS_MANAGED = 8, ATTRIBUTE_DEVICE = 9 };
enum { DEVICE_MEMORY = 2, HANDLE_DMA_BUF = 1 };

struct cuda {
    int (*attribute)(void* value, int which, device_pointer address);
    int (*export_range)(void* handle, device_pointer address, size_t length, int kind, unsigned long long flags);
    int (*device_at)(int* device, int ordinal);
    int (*primary_state)(int device, unsigned* flags, int* is_active);
    int (*retain_primary)(void** context, int device);
    int (*release_primary)(int device);
    int (*push)(void* context);
    int (*pop)(void** context);
};

static bool bind(struct cuda* cuda, void* library) {
    return (cuda->attribute = dlsym(library, "cuPointerGetAttribute")) &&
           (cuda->export_range = dlsym(library, "cuMemGetHandleForAddressRange")) &&
           (cuda->device_at = dlsym(library, "cuDeviceGet")) &&
           (cuda->primary_state = dlsym(library, "cuDevicePrimaryCtxGetState")) &&
           (cuda->retain_primary = dlsym(library, "cuDevicePrimaryCtxRetain")) &&
           (cuda->release_primary = dlsym(library, "cuDevicePrimaryCtxRelease_v2")) &&
           (cuda->push = dlsym(library, "cuCtxPushCurrent_v2")) && (cuda->pop = dlsym(library, "cuCtxPopCurrent_v2"));
}

/* The query fails harmlessly before cuInit. Managed memory migrates, so it must not be registered. */
static bool is_device_memory(const struct cuda* cuda, uintptr_t address) {
    unsigned type = 0;
    unsigned is_managed = 0;

    return !cuda->attribute(&type, ATTRIBUTE_MEMORY_TYPE, address) && type == DEVICE_MEMORY &&
           !cuda->attribute(&is_managed, ATTRIBUTE_IS_MANAGED, address) && !is_managed;
}

/* A VMM range belongs to no context, so use the device's primary context if it is already active. */
static bool retain_running_primary(const struct cuda* cuda, uintptr_t address, void** context, int* device) {
    unsigned flags = 0;
    int ordinal = 0;
    int is_active = 0;

    return !cuda->attribute(&ordinal, ATTRIBUTE_DEVICE, address) && !cuda->device_at(device, ordinal) &&
           !cuda->primary_state(*device, &flags, &is_active) && is_active && !cuda->retain_primary(context, *device);
}

/* Threads that only do networking often have no context, or that of another GPU. */
static int export_in_its_context(const struct cuda* cuda, uintptr_t address, uintptr_t start, size_t length,
                                 enum gpu_mapping mapping, int* descriptor) {
    void* context = NULL;
    int device = 0;

    cuda->attribute(&context, ATTRIBUTE_CONTEXT, address);
    const bool retained = !context && retain_running_primary(cuda, address, &context, &device);
    const bool pushed = context && !cuda->push(context);
    const int code = cuda->export_range(descriptor, start, length, HANDLE_DMA_BUF, mapping);

    if (pushed) {
        cuda->pop(&context);
    }
    if (retained) {
        cuda->release_primary(device);
    }
    return code;
}

static struct gpu_export refuse(const char* reason, int code) {
    return (struct gpu_export){-1, 0, reason, code};
}

static struct gpu_export export_with(void* library, uintptr_t address, size_t length, enum gpu_mapping mapping) {
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    const uintptr_t last = address + length - 1;
    const uintptr_t start = address & ~(page - 1);
    struct cuda cuda;
    int descriptor = -1;

    if (!bind(&cuda, library)) {
        return refuse("the CUDA driver is older than 11.7, and cannot export a dma-buf", 0);
    }
    if (!length || last < address || !is_device_memory(&cuda, address) || !is_device_memory(&cuda, last)) {
        return refuse("the range is not all CUDA device memory", 0);
    }
    const int code =
        export_in_its_context(&cuda, address, start, (last | (page - 1)) - start + 1, mapping, &descriptor);
    if (code) {
        return refuse("CUDA does not export the range as a dma-buf", code);
    }
    return (struct gpu_export){descriptor, address - start, NULL, 0};
}

struct gpu_export export_gpu_range(uintptr_t address, size_t length, enum gpu_mapping mapping) {
    void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);

    if (!library) {
        return refuse("the program has not loaded CUDA", 0);
    }
    const struct gpu_export result = export_with(library, address, length, mapping);
    dlclose(library);
    return result;
}
