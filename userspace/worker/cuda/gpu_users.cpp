#include "worker/cuda/gpu_users.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "os/files.hpp"
#include "os/text.hpp"
#include "worker/cuda/nvml.hpp"

namespace peermem {
namespace {

// nvmlProcessInfo_v2_t
struct NvmlProcess {
    unsigned pid;
    unsigned long long used_memory;
    unsigned gpu_instance;
    unsigned compute_instance;
};

std::optional<std::vector<NvmlProcess>> list_processes(const NvmlDevice& device, const char* function) {
    constexpr unsigned max_processes = 4096;
    std::vector<NvmlProcess> processes(max_processes);
    unsigned count = max_processes;
    if (!device.query(function, &count, processes.data())) {
        return std::nullopt;
    }
    processes.resize(std::min(count, max_processes));
    return processes;
}

bool is_mps_server(unsigned pid) {
    std::array<char, 256> name{};
    return call_nvml("nvmlSystemGetProcessName", pid, name.data(), unsigned{name.size() - 1}) &&
           std::string_view(name.data()).ends_with("nvidia-cuda-mps-server");
}

std::optional<unsigned> users_from_nvml(const PciAddress& address) {
    const NvmlDevice device(address);
    const auto processes = list_processes(device, "nvmlDeviceGetComputeRunningProcesses_v2");
    if (!processes) {
        return std::nullopt;
    }
    const auto clients = list_processes(device, "nvmlDeviceGetMPSComputeRunningProcesses_v2");
    std::set<unsigned> users;
    for (const auto& process : *processes) {
        // Where its clients cannot be listed, the server stands for them.
        if (!clients || !is_mps_server(process.pid)) {
            users.insert(process.pid);
        }
    }
    for (const auto& client : clients.value_or(std::vector<NvmlProcess>())) {
        // cuInit alone makes a client, as it has made this process. In a container our own pid may not be listed.
        if (client.used_memory > 0) {
            users.insert(client.pid);
        }
    }
    return static_cast<unsigned>(users.size());
}

// Every CUDA process holds this node, a client of MPS too. The node does not show which GPU is in use, so all of them
// count as busy.
unsigned users_from_procfs() {
    unsigned users = 0;
    for (const auto& process : list_directory("/proc")) {
        const auto pid = parse_number<pid_t>(process);
        const fs::path directory = fs::path("/proc") / process;
        // The kernel cuts the name after 15 characters.
        if (!pid || *pid == getpid() || read_value(directory / "comm") == "nvidia-cuda-mps") {
            continue;
        }
        const auto is_cuda = [&](const auto& descriptor) {
            std::error_code gone;
            return fs::read_symlink(directory / "fd" / descriptor, gone) == "/dev/nvidia-uvm";
        };
        users += std::ranges::any_of(list_directory(directory / "fd"), is_cuda) ? 1U : 0U;
    }
    return users;
}

}  // namespace

unsigned count_gpu_users(const PciAddress& address) {
    const auto known = users_from_nvml(address);
    return known ? *known : users_from_procfs();
}

}  // namespace peermem
