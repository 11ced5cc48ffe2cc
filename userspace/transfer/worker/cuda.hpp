#pragma once

// The few calls of the CUDA driver API that we use, each bound by the name that pins its ABI.

#include <cstddef>

#include "transfer/worker/library.hpp"

namespace peermem::cuda {

enum class Result : int { success = 0 };
enum class Device : int {};
enum class DevicePointer : unsigned long long {};
enum class Attribute : int { integrated = 18, vmm_rdma = 110, gpudirect_rdma = 116, dma_buf = 124 };
enum class PointerAttribute : int { sync_memops = 6 };
enum class HostFlags : unsigned { device_map = 2 };
struct Context;

std::string error_name(Result result);

template <class... Parameters>
class Call {
public:
    Call(const Library& library, const char* name)
        : name_(name), function_(library.find<Result(Parameters...)>(name)) {}

    void operator()(Parameters... arguments) const {
        if (const Result result = function_(arguments...); result != Result::success) {
            throw Failure(Status::unavailable, std::string(name_) + ": " + error_name(result));
        }
    }
    // For destructors, which can do nothing about an error.
    Result unchecked(Parameters... arguments) const noexcept { return function_(arguments...); }

private:
    const char* name_;
    Result (*function_)(Parameters...);
};

struct Driver {
    Library library{"libcuda.so.1"};
    Call<unsigned> init{library, "cuInit"};
    Call<Result, const char**> get_error_name{library, "cuGetErrorName"};
    Call<int*> device_count{library, "cuDeviceGetCount"};
    Call<Device*, int> device_at{library, "cuDeviceGet"};
    Call<Device*, const char*> device_by_bus_id{library, "cuDeviceGetByPCIBusId"};
    Call<char*, int, Device> device_name{library, "cuDeviceGetName"};
    Call<char*, int, Device> device_bus_id{library, "cuDeviceGetPCIBusId"};
    Call<int*, Attribute, Device> device_attribute{library, "cuDeviceGetAttribute"};
    Call<Context**, Device> retain_context{library, "cuDevicePrimaryCtxRetain"};
    Call<Device> release_context{library, "cuDevicePrimaryCtxRelease_v2"};
    Call<Context*> set_context{library, "cuCtxSetCurrent"};
    Call<> synchronize{library, "cuCtxSynchronize"};
    Call<DevicePointer*, size_t> allocate{library, "cuMemAlloc_v2"};
    Call<DevicePointer> free{library, "cuMemFree_v2"};
    Call<void**, size_t, HostFlags> allocate_host{library, "cuMemHostAlloc"};
    Call<void*> free_host{library, "cuMemFreeHost"};
    Call<DevicePointer*, void*, unsigned> host_device_pointer{library, "cuMemHostGetDevicePointer_v2"};
    Call<const void*, PointerAttribute, DevicePointer> set_pointer_attribute{library, "cuPointerSetAttribute"};
    Call<DevicePointer, const void*, size_t> copy_to_device{library, "cuMemcpyHtoD_v2"};
    Call<void*, DevicePointer, size_t> copy_to_host{library, "cuMemcpyDtoH_v2"};
    Call<DevicePointer, DevicePointer, size_t> copy_on_device{library, "cuMemcpyDtoD_v2"};
};

// Opens the library at the first use. Throws Failure.
const Driver& driver();

// Makes a GPU's primary context the current one.
class CurrentGpu {
public:
    explicit CurrentGpu(const PciAddress& address);
    CurrentGpu(const CurrentGpu&) = delete;
    CurrentGpu& operator=(const CurrentGpu&) = delete;
    ~CurrentGpu();

private:
    const Driver& driver_ = driver();
    Device device_{};
};

}  // namespace peermem::cuda
