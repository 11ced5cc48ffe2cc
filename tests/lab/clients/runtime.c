// SPDX-License-Identifier: MIT
/*
 * A stand-in for libcudart, over the stand-in driver. NVIDIA's own needs private entry points of the real one.
 * The runtime's error codes and attribute numbers are the driver's, as far as they occur here.
 */
#include <string.h>

#include "cuda.h"

#define SUCCEEDS(name)       \
    CUresult name(void) {    \
        return CUDA_SUCCESS; \
    }
#define IN_CONTEXT(call) (enter() ?: (call))

static CUresult enter(void) {
    CUcontext context = NULL;
    CUresult result = cuInit(0) ?: cuCtxGetCurrent(&context);

    return result || context ? result : cuDevicePrimaryCtxRetain(&context, 0) ?: cuCtxSetCurrent(context);
}

CUresult cudaGetDeviceCount(int* count) {
    return cuInit(0) ?: cuDeviceGetCount(count);
}

CUresult cudaSetDevice(int device) {
    return device ? CUDA_ERROR_INVALID_DEVICE : enter();
}

CUresult cudaGetDevice(int* device) {
    *device = 0;
    return enter();
}

CUresult cudaDriverGetVersion(int* version) {
    return cuDriverGetVersion(version);
}

CUresult cudaRuntimeGetVersion(int* version) {
    return cuDriverGetVersion(version);
}

CUresult cudaDeviceGetAttribute(int* value, int attribute, int device) {
    enum { SHARED_MEMORY_PER_BLOCK = 97 };

    if (attribute == SHARED_MEMORY_PER_BLOCK) {
        *value = 227 << 10;
        return CUDA_SUCCESS;
    }
    return cuInit(0) ?: cuDeviceGetAttribute(value, attribute, device);
}

CUresult cudaDeviceGetPCIBusId(char* id, int size, int device) {
    return cuInit(0) ?: cuDeviceGetPCIBusId(id, size, device);
}

CUresult cudaDeviceGetByPCIBusId(int* device, const char* id) {
    return cuInit(0) ?: cuDeviceGetByPCIBusId(device, id);
}

/* The start of the struct, which is the same in CUDA 11 and 12. */
struct properties {
    char name[256];
    char identity[32];
    size_t total_memory;
    char limits[64];
    int major;
    int minor;
    char more_limits[320];
};

CUresult cudaGetDeviceProperties(struct properties* properties, int device) {
    enum { MAJOR = 75, MINOR };

    memset(properties, 0, sizeof(*properties));
    return cudaDeviceGetAttribute(&properties->major, MAJOR, device)
               ?: cudaDeviceGetAttribute(&properties->minor, MINOR, device)
               ?: cuDeviceTotalMem_v2(&properties->total_memory, device)
                          ?: cuDeviceGetName(properties->name, sizeof(properties->name), device);
}

CUresult cudaGetDeviceProperties_v2(struct properties* properties, int device) {
    return cudaGetDeviceProperties(properties, device);
}

CUresult cudaGetDriverEntryPoint(const char* name, void** function, uint64_t flags, int* status) {
    return cuInit(0) ?: cuGetProcAddress_v2(name, function, 12000, flags, status);
}

const char* cudaGetErrorString(CUresult error) {
    const char* text = NULL;

    return cuGetErrorString(error, &text) ? "unknown error" : text;
}

CUresult cudaMalloc(CUdeviceptr* address, size_t size) {
    return IN_CONTEXT(cuMemAlloc_v2(address, size));
}

CUresult cudaFree(CUdeviceptr address) {
    return IN_CONTEXT(cuMemFree_v2(address));
}

CUresult cudaHostAlloc(void** address, size_t size, unsigned flags) {
    return IN_CONTEXT(cuMemHostAlloc(address, size, flags));
}

CUresult cudaFreeHost(void* address) {
    return address ? IN_CONTEXT(cuMemFreeHost(address)) : CUDA_SUCCESS;
}

CUresult cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
    *on_device = on_host;
    return enter();
}

CUresult cudaMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size, int kind) {
    return IN_CONTEXT(cuMemcpy(to, from, size));
}

CUresult cudaMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, int kind, CUstream stream) {
    return IN_CONTEXT(cuMemcpyAsync(to, from, size, stream));
}

CUresult cudaMemset(CUdeviceptr to, int value, size_t size) {
    return IN_CONTEXT(cuMemsetD8_v2(to, (unsigned char)value, size));
}

CUresult cudaMemsetAsync(CUdeviceptr to, int value, size_t size, CUstream stream) {
    return cudaMemset(to, value, size);
}

CUresult cudaDeviceSynchronize(void) {
    return IN_CONTEXT(cuCtxSynchronize());
}

CUresult cudaStreamCreateWithFlags(CUstream* stream, unsigned flags) {
    return IN_CONTEXT(cuStreamCreate(stream, flags));
}

CUresult cudaStreamCreate(CUstream* stream) {
    return cudaStreamCreateWithFlags(stream, 0);
}

/* Streams and events all stand for the one queue of copies. */
CUresult cudaStreamSynchronize(CUstream stream) {
    return cudaDeviceSynchronize();
}

CUresult cudaEventCreateWithFlags(void** event, unsigned flags) {
    *event = event;
    return enter();
}

CUresult cudaEventCreate(void** event) {
    return cudaEventCreateWithFlags(event, 0);
}

CUresult cudaEventQuery(void* event) {
    return cudaDeviceSynchronize();
}

CUresult cudaEventSynchronize(void* event) {
    return cudaDeviceSynchronize();
}

CUresult cudaFuncGetAttributes(void* attributes, const void* kernel) {
    enum { SIZE_IN_CUDA_11 = 56 };

    memset(attributes, 0, SIZE_IN_CUDA_11);
    return enter();
}

void** __cudaRegisterFatBinary(void* image) {
    static void* handle;

    return &handle;
}

/* No kernel runs here, and the CPU makes the copies, so these have nothing to do. */
SUCCEEDS(cudaDeviceSetLimit)
SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaHostRegister)
SUCCEEDS(cudaHostUnregister)
SUCCEEDS(cudaMemPoolCreate)
SUCCEEDS(cudaMemPoolDestroy)
SUCCEEDS(cudaMemPoolSetAttribute)
SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
