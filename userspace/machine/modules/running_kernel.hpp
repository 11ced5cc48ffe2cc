#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/files.hpp"

namespace peermem {

struct LoadedModule {
    std::string name;
    std::string version;
    std::string build_id;
    std::vector<std::string> holders;
    unsigned references = 0;
    // Only our module has counters.
    std::map<std::string, uint64_t> counters;

    [[nodiscard]] bool is_ours() const;
};

struct RunningKernel {
    std::string release;
    // False for a copied tree without /sys/module.
    bool modules_seen = true;
    std::map<std::string, LoadedModule> modules;
    // The clients in /sys/kernel/mm/memory_peers, which Linux 6.6 and later never have.
    std::vector<std::string> memory_peers;
    bool enforces_signatures = false;

    [[nodiscard]] const LoadedModule* find(const std::string& name) const {
        return modules.contains(name) ? &modules.at(name) : nullptr;
    }
    // The loaded peer-memory client for NVIDIA GPUs, ours or NVIDIA's. Null if there is none.
    [[nodiscard]] const LoadedModule* client() const;
};

std::string running_release(const fs::path& root);
std::string read_boot_id(const fs::path& root);
// Reads the peer-memory clients, the GPU driver, mlx5_ib, and the modules in `also`.
RunningKernel read_running_kernel(const fs::path& root, std::vector<std::string> also = {});
// Slow, because it reads all of /proc/kallsyms. Absent if that file cannot be read.
std::optional<bool> running_kernel_has_peer_api(const fs::path& root);

}  // namespace peermem
