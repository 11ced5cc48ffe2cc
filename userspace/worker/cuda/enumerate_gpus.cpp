#include "worker/cuda/enumerate_gpus.hpp"

#include <unistd.h>

#include <algorithm>

#include "os/files.hpp"
#include "os/text.hpp"
#include "worker/cuda/cuda.hpp"

namespace peermem {
namespace {

std::optional<unsigned> users_from_nvml(const PciAddress& address) {
    constexpr int success = 0;
    constexpr int insufficient_size = 7;
    const DriverCall call("a call into NVML");
    const Library nvml("libnvidia-ml.so.1");
    auto* start = nvml.find<int()>("nvmlInit_v2");
    auto* find_device = nvml.find<int(const char*, void**)>("nvmlDeviceGetHandleByPciBusId_v2");
    auto* list_processes = nvml.find<int(void*, unsigned*, void*)>("nvmlDeviceGetComputeRunningProcesses_v2");
    if (start == nullptr || find_device == nullptr || list_processes == nullptr) {
        return std::nullopt;
    }
    static const int started = start();
    void* device = nullptr;
    unsigned count = 0;
    if (started != success || find_device(address.text().c_str(), &device) != success) {
        return std::nullopt;
    }
    // Given no room, it only says how many there are.
    const int result = list_processes(device, &count, nullptr);
    if (result == insufficient_size) {
        return std::max(count, 1U);
    }
    return result == success ? std::optional(count) : std::nullopt;
}

// Every CUDA process holds this node. It does not tell which GPU, so all of them count as busy.
unsigned users_from_procfs() {
    unsigned users = 0;
    for (const auto& process : list_directory("/proc")) {
        const auto pid = parse_number<pid_t>(process);
        if (!pid || *pid == getpid()) {
            continue;
        }
        const fs::path directory = fs::path("/proc") / process / "fd";
        const auto descriptors = list_directory(directory);
        const auto is_cuda = [&](const auto& descriptor) {
            std::error_code gone;
            return fs::read_symlink(directory / descriptor, gone) == "/dev/nvidia-uvm";
        };
        users += std::ranges::any_of(descriptors, is_cuda) ? 1U : 0U;
    }
    return users;
}

Gpu describe(const cuda::Driver& driver, int ordinal) {
    cuda::Device device{};
    driver.device_at(&device, ordinal);
    const auto text = [&](const auto& call) {
        std::array<char, 256> buffer{};
        call(buffer.data(), static_cast<int>(buffer.size()) - 1, device);
        return std::string(buffer.data());
    };
    const auto flag = [&](cuda::Attribute attribute) {
        int value = 0;
        driver.device_attribute(&value, attribute, device);
        return value != 0;
    };

    Gpu gpu;
    const std::string bus_id = text(driver.device_bus_id);
    const auto address = PciAddress::parse(bus_id);
    if (!address) {
        throw Failure(Status::unavailable, "CUDA gave the unreadable PCI address " + bus_id);
    }
    gpu.address = *address;
    gpu.ordinal = ordinal;
    gpu.name = text(driver.device_name);
    gpu.integrated = flag(cuda::Attribute::integrated);
    gpu.supports_rdma = flag(cuda::Attribute::gpudirect_rdma);
    // Drivers before CUDA 11.7 do not know this attribute.
    int dma_buf = 0;
    driver.device_attribute.unchecked(&dma_buf, cuda::Attribute::dma_buf, device);
    gpu.supports_dma_buf = dma_buf != 0;
    gpu.supports_vmm_rdma = flag(cuda::Attribute::vmm_rdma);
    return gpu;
}

}  // namespace

Probe<Gpu> enumerate_gpus(bool count_users) {
    Probe<Gpu> probe{ProbeState::answered, "", {}};
    const auto& driver = cuda::driver();
    if (!driver.library.problem().empty()) {
        return {ProbeState::library_missing, driver.library.problem(), {}};
    }
    try {
        int count = 0;
        driver.init(0);
        driver.device_count(&count);
        for (int ordinal = 0; ordinal < count; ++ordinal) {
            Gpu& gpu = probe.items.emplace_back(describe(driver, ordinal));
            if (count_users) {
                const auto known = users_from_nvml(gpu.address);
                gpu.other_users = known ? *known : users_from_procfs();
            }
        }
    } catch (const Failure& failure) {
        return {ProbeState::failed, failure.what(), {}};
    }
    return probe;
}

}  // namespace peermem
