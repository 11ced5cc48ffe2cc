#include "worker/cuda/gpu_memory.hpp"

#include "worker/cuda/cuda.hpp"
#include "worker/cuda/nvml.hpp"

namespace peermem {
namespace {

// nvmlMemory_t
struct NvmlMemory {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
};

}  // namespace

bool shares_system_memory(const PciAddress& gpu) {
    cuda::Device device{};
    int is_integrated = 0;
    cuda::driver().init(0);
    cuda::driver().device_by_bus_id(&device, gpu.text().c_str());
    cuda::driver().device_attribute(&is_integrated, cuda::Attribute::integrated, device);
    return is_integrated != 0;
}

uint64_t free_gpu_memory(const PciAddress& gpu) {
    if (NvmlMemory memory{}; NvmlDevice(gpu).query("nvmlDeviceGetMemoryInfo", &memory)) {
        return memory.free;
    }
    const cuda::Owner owner(gpu);
    owner.enter();
    size_t free = 0;
    size_t total = 0;
    cuda::driver().free_and_total_memory(&free, &total);
    return free;
}

}  // namespace peermem
