/* libcuda and NVML, with the GPUs in /sys/simulated/gpus. Their memory is the host's, and the CPU runs the kernels. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NOT_READY = 600,
    NOT_SUPPORTED = 801
};
enum { MAX_GPUS = 16, MAX_ALLOCATIONS = 4096, ALIGNMENT = 2 << 20, MAPPING_PCIE = 1 };

struct context {
    int references;
};

struct allocation {
    char* start;
    size_t size;
    int gpu;
};

/* The driver makes one context at a time. */
static pthread_mutex_t context_lock = PTHREAD_MUTEX_INITIALIZER;
static struct context contexts[MAX_GPUS];
static _Thread_local struct context* current;
static pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation allocations[MAX_ALLOCATIONS];
static size_t allocation_count;
bool stream_is_stuck;

static long gpu_setting(const char* name) {
    return strtol(read_text("/sys/simulated/gpus/%s", name), NULL, 0);
}

static const char* bus_id(int device) {
    return read_text("/sys/simulated/gpus/%d", device);
}

static bool has_context(void) {
    return current && current->references > 0;
}

static struct allocation* allocation_at(uintptr_t address) {
    struct allocation* found = NULL;

    pthread_mutex_lock(&memory_lock);
    for (size_t i = 0; i < allocation_count; i++) {
        found = address - (uintptr_t)allocations[i].start < allocations[i].size ? &allocations[i] : found;
    }
    pthread_mutex_unlock(&memory_lock);
    return found;
}

int gpu_at(uintptr_t address) {
    const struct allocation* found = allocation_at(address);

    return found ? found->gpu : -1;
}

static void start(void) {
    note("cuInit");
    wait_ms(gpu_setting("start_ms"));
}

int cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    return pthread_once(&once, start);
}

int cuGetErrorName(int error, const char** name) {
    *name = error == NOT_SUPPORTED ? "CUDA_ERROR_NOT_SUPPORTED" : NULL;
    return *name ? SUCCESS : INVALID_VALUE;
}

int cuDeviceGetCount(int* count) {
    for (*count = 0; *bus_id(*count);) {
        ++*count;
    }
    return SUCCESS;
}

int cuDeviceGet(int* device, int ordinal) {
    *device = ordinal;
    return *bus_id(ordinal) ? SUCCESS : INVALID_DEVICE;
}

int cuDeviceGetByPCIBusId(int* device, const char* id) {
    for (*device = 0; *bus_id(*device); ++*device) {
        if (!strcmp(bus_id(*device), id)) {
            return SUCCESS;
        }
    }
    return INVALID_DEVICE;
}

int cuDeviceGetName(char* name, int size, int device) {
    snprintf(name, (size_t)size, "Simulated %s", gpu_setting("is_integrated") ? "GB10" : "GPU");
    return SUCCESS;
}

int cuDeviceGetPCIBusId(char* id, int size, int device) {
    snprintf(id, (size_t)size, "%s", bus_id(device));
    return SUCCESS;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    enum { INTEGRATED = 18 };

    /* The others that are asked for are all kinds of GPUDirect. */
    *value = (attribute == INTEGRATED) == (gpu_setting("is_integrated") != 0);
    return SUCCESS;
}

int cuDevicePrimaryCtxRetain(struct context** context, int device) {
    *context = &contexts[device];
    pthread_mutex_lock(&context_lock);
    if (contexts[device].references++ == 0) {
        note("create context");
        wait_ms(gpu_setting("context_ms"));
    }
    pthread_mutex_unlock(&context_lock);
    return SUCCESS;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    pthread_mutex_lock(&context_lock);
    if (--contexts[device].references == 0) {
        note("destroy context");
    }
    pthread_mutex_unlock(&context_lock);
    return SUCCESS;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* is_active) {
    *flags = 0;
    *is_active = contexts[device].references > 0;
    return SUCCESS;
}

int cuCtxSetCurrent(struct context* context) {
    current = context;
    return SUCCESS;
}

static _Thread_local struct context* pushed_over;

int cuCtxPushCurrent_v2(struct context* context) {
    pushed_over = current;
    return cuCtxSetCurrent(context);
}

int cuCtxPopCurrent_v2(struct context** context) {
    *context = current;
    return cuCtxSetCurrent(pushed_over);
}

int cuCtxSynchronize(void) {
    return has_context() ? SUCCESS : INVALID_CONTEXT;
}

static int allocate(void** address, size_t size, bool is_on_gpu) {
    if (!has_context() || posix_memalign(address, ALIGNMENT, size)) {
        return INVALID_CONTEXT;
    }
    note("allocate");
    pthread_mutex_lock(&memory_lock);
    allocations[allocation_count++] = (struct allocation){*address, size, is_on_gpu ? (int)(current - contexts) : -1};
    pthread_mutex_unlock(&memory_lock);
    return SUCCESS;
}

static size_t free_memory(void) {
    const long mebibytes = gpu_setting("free_mib");

    return mebibytes ? (size_t)mebibytes << 20 : (size_t)80 << 30;
}

int cuMemGetInfo_v2(size_t* available, size_t* total) {
    *available = *total = free_memory();
    return cuCtxSynchronize();
}

int cuMemAlloc_v2(void** address, size_t size) {
    return allocate(address, size, true);
}

int cuMemHostAlloc(void** address, size_t size, unsigned flags) {
    return allocate(address, size, false);
}

int cuMemFree_v2(void* address) {
    allocation_at((uintptr_t)address)->size = 0;
    free(address);
    return SUCCESS;
}

int cuMemFreeHost(void* address) {
    return cuMemFree_v2(address);
}

int cuMemHostGetDevicePointer_v2(void** on_gpu, void* on_host, unsigned flags) {
    *on_gpu = on_host;
    return SUCCESS;
}

int cuPointerSetAttribute(const void* value, int attribute, uintptr_t address) {
    return gpu_at(address) >= 0 ? SUCCESS : INVALID_VALUE;
}

int cuPointerGetAttribute(void* value, int attribute, uintptr_t address) {
    enum { CONTEXT = 1, MEMORY_TYPE = 2, DEVICE_MEMORY = 2 };
    const int gpu = gpu_at(address);

    if (gpu < 0) {
        return INVALID_VALUE;
    }
    if (attribute == CONTEXT) {
        *(struct context**)value = &contexts[gpu];
    } else {
        *(unsigned*)value = attribute == MEMORY_TYPE ? DEVICE_MEMORY : 0;
    }
    return SUCCESS;
}

int cuMemGetHandleForAddressRange(int* descriptor, uintptr_t address, size_t size, int kind, uint64_t flags) {
    const struct exported_range range = {address, size, gpu_at(address), flags == MAPPING_PCIE};

    if (!has_context() || range.gpu < 0 || (address | size) % (size_t)sysconf(_SC_PAGESIZE)) {
        return INVALID_VALUE;
    }
    if (flags && !gpu_setting("maps_for_pcie")) {
        return NOT_SUPPORTED;
    }
    *descriptor = memfd_create("dma-buf", MFD_CLOEXEC);
    return write(*descriptor, &range, sizeof(range)) > 0 ? SUCCESS : INVALID_VALUE;
}

int cuMemcpyDtoD_v2(void* to, const void* from, size_t size) {
    memcpy(to, from, size);
    return cuCtxSynchronize();
}

int cuMemcpyHtoD_v2(void* to, const void* from, size_t size) {
    return cuMemcpyDtoD_v2(to, from, size);
}

int cuMemcpyDtoH_v2(void* to, const void* from, size_t size) {
    return cuMemcpyDtoD_v2(to, from, size);
}

int cuStreamCreate(void** stream, unsigned flags) {
    *stream = current;
    return cuCtxSynchronize();
}

int cuStreamDestroy_v2(void* stream) {
    return cuCtxSynchronize();
}

int cuStreamQuery(void* stream) {
    return stream_is_stuck ? NOT_READY : cuCtxSynchronize();
}

int cuStreamSynchronize(void* stream) {
    return cuCtxSynchronize();
}

int cuModuleLoadData(void** module, const void* image) {
    NOTE_CALL();
    *module = current;
    return cuCtxSynchronize();
}

int cuModuleUnload(void* module) {
    return cuCtxSynchronize();
}

int cuModuleGetFunction(const char** function, void* module, const char* name) {
    *function = strcmp(name, "fill") ? "check" : "fill";
    return module == current ? SUCCESS : INVALID_CONTEXT;
}

int cuLaunchKernel(const char* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** arguments,
                   void** extra) {
    uint64_t* words = *(uint64_t**)arguments[0];
    const uint64_t length = *(uint64_t*)arguments[1];
    uint64_t word = *(uint64_t*)arguments[2];
    const uint64_t step = *(uint64_t*)arguments[3];
    uint64_t* wrong_at = *(uint64_t**)arguments[4];
    const bool fills = !strcmp(function, "fill");
    const size_t count = length / sizeof(word);

    for (size_t i = 0; i < count; i++, word += step) {
        if (fills) {
            words[i] = word;
        } else if (words[i] != word) {
            *wrong_at = i * sizeof(word);
        }
    }
    if (fills) {
        memcpy(words + count, &word, length % sizeof(word));
    } else if (memcmp(words + count, &word, length % sizeof(word)) != 0) {
        *wrong_at = count * sizeof(word);
    }
    return stream == current ? SUCCESS : INVALID_CONTEXT;
}

int nvmlInit_v2(void) {
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* id, struct context** device) {
    int ordinal;
    const int result = cuDeviceGetByPCIBusId(&ordinal, id);

    *device = &contexts[ordinal];
    return result;
}

/* The setting `busy` has a bit for each GPU that another process uses. */
int nvmlDeviceGetComputeRunningProcesses_v2(struct context* device, unsigned* count, unsigned* first_pid) {
    *count = (gpu_setting("busy") >> (device - contexts)) & 1;
    *first_pid = 1;
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(struct context* device, size_t total_free_used[3]) {
    total_free_used[1] = free_memory();
    return SUCCESS;
}
