#pragma once

// The few calls of the CUDA driver API that we use, each bound by the name that pins its ABI.

#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "os/handle.hpp"
#include "worker/driver_call.hpp"
#include "worker/failure.hpp"

namespace peermem::cuda {

enum class Result : int { success = 0, out_of_memory = 2, not_found = 500, not_ready = 600 };
enum class Device : int {};
enum class DevicePointer : unsigned long long {};
enum class Attribute : int { integrated = 18, vmm_rdma = 110, gpudirect_rdma = 116, dma_buf = 124 };
enum class PointerAttribute : int { sync_memops = 6 };
enum class HostFlags : unsigned { device_map = 2 };
enum class StreamFlags : unsigned { non_blocking = 1 };
enum class RangeHandle : int { dma_buf = 1 };
// On Grace a dma-buf is otherwise reached through the CPU's own link to the GPU.
enum class RangeMapping : unsigned long long { usual = 0, pcie = 1 };
enum class Granularity : int { minimum = 0 };
enum class PhysicalMemory : unsigned long long {};
struct Context;
struct Stream;
struct Module;
struct Function;

inline DevicePointer operator+(DevicePointer pointer, size_t offset) {
    return DevicePointer{static_cast<unsigned long long>(pointer) + offset};
}

struct Location {
    int kind_is_device = 1;
    Device device{};
};

struct AllocationProperties {
    int kind_is_pinned = 1;
    int shareable_handles = 0;
    Location location;
    void* windows_only = nullptr;
    unsigned char compression = 0;
    unsigned char rdma_capable = 1;
    std::array<unsigned char, 6> reserved{};
};

struct Access {
    Location location;
    int read_and_write = 3;
};

std::string error_name(Result result);

struct CallFailure : Failure {
    CallFailure(const std::string& call, Result its_result)
        : Failure(Status::unavailable, call + ": " + error_name(its_result)), result(its_result) {}

    Result result;
};

// A call that an older driver lacks fails only when it is made.
template <class... Parameters>
class Call {
public:
    Call(const Library& library, const char* name)
        : name_(name), function_(library.find<Result(Parameters...)>(name)) {}

    void operator()(Parameters... arguments) const {
        if (function_ == nullptr) {
            throw Failure(Status::unavailable, std::string("the driver's library has no ") + name_);
        }
        if (const Result result = unchecked(arguments...); result != Result::success) {
            throw CallFailure(name_, result);
        }
    }
    // For clean-ups, which can do nothing about an error.
    Result unchecked(Parameters... arguments) const noexcept {
        const DriverCall call(name_);
        return function_ != nullptr ? function_(arguments...) : Result::not_found;
    }

private:
    const char* name_;
    Result (*function_)(Parameters...);
};

struct Driver {
    using Flags = unsigned long long;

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

    Call<size_t*, size_t*> free_and_total_memory{library, "cuMemGetInfo_v2"};
    Call<DevicePointer*, size_t> allocate{library, "cuMemAlloc_v2"};
    Call<DevicePointer> free{library, "cuMemFree_v2"};
    Call<void**, size_t, HostFlags> allocate_host{library, "cuMemHostAlloc"};
    Call<void*> free_host{library, "cuMemFreeHost"};
    Call<DevicePointer*, void*, unsigned> host_device_pointer{library, "cuMemHostGetDevicePointer_v2"};
    Call<const void*, PointerAttribute, DevicePointer> set_pointer_attribute{library, "cuPointerSetAttribute"};
    Call<void*, DevicePointer, size_t, RangeHandle, RangeMapping> export_range{library,
                                                                               "cuMemGetHandleForAddressRange"};

    Call<size_t*, const AllocationProperties*, Granularity> granularity{library, "cuMemGetAllocationGranularity"};
    Call<PhysicalMemory*, size_t, const AllocationProperties*, Flags> create{library, "cuMemCreate"};
    Call<PhysicalMemory> release{library, "cuMemRelease"};
    Call<DevicePointer*, size_t, size_t, DevicePointer, Flags> reserve{library, "cuMemAddressReserve"};
    Call<DevicePointer, size_t> unreserve{library, "cuMemAddressFree"};
    Call<DevicePointer, size_t, size_t, PhysicalMemory, Flags> map{library, "cuMemMap"};
    Call<DevicePointer, size_t> unmap{library, "cuMemUnmap"};
    Call<DevicePointer, size_t, const Access*, size_t> set_access{library, "cuMemSetAccess"};

    Call<DevicePointer, const void*, size_t> copy_to_device{library, "cuMemcpyHtoD_v2"};
    Call<void*, DevicePointer, size_t> copy_to_host{library, "cuMemcpyDtoH_v2"};
    Call<DevicePointer, DevicePointer, size_t> copy_on_device{library, "cuMemcpyDtoD_v2"};

    Call<Stream**, StreamFlags> create_stream{library, "cuStreamCreate"};
    Call<Stream*> destroy_stream{library, "cuStreamDestroy_v2"};
    Call<Stream*> synchronize_stream{library, "cuStreamSynchronize"};
    Call<Stream*> query_stream{library, "cuStreamQuery"};
    Call<Module**, const void*> load_module{library, "cuModuleLoadData"};
    Call<Module*> unload_module{library, "cuModuleUnload"};
    Call<Function**, Module*, const char*> find_function{library, "cuModuleGetFunction"};
    Call<Function*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream*, void**, void**>
        launch{library, "cuLaunchKernel"};
};

// Opens the library at the first use.
const Driver& driver();

struct MappedHost {
    void* on_host = nullptr;
    DevicePointer on_gpu{};
};

// Holds a GPU's primary context, and owns all that is made through it. Everything here throws Failure.
class Owner : Immovable {
public:
    explicit Owner(const PciAddress& gpu);
    ~Owner();

    // Makes the context this thread's.
    void enter() const { driver().set_context(context_); }

    DevicePointer allocate(size_t size);
    DevicePointer allocate_vmm(size_t size);
    MappedHost allocate_host(size_t size);
    Stream* create_stream();
    Module* load_module(const char* ptx);

private:
    Device device_{};
    Context* context_ = nullptr;
    std::vector<std::function<void()>> clean_ups_;
};

}  // namespace peermem::cuda
