#pragma once

// Where an installed kernel's files are. Finding them opens no module.

#include <optional>
#include <string>
#include <vector>

#include "os/files.hpp"

namespace peermem {

struct ModuleIndex {
    std::optional<fs::path> rdma_provider;
    std::optional<fs::path> gpu_provider;
    std::optional<fs::path> mlx5;
    std::optional<fs::path> ours;
    std::vector<fs::path> other_clients;
    bool has_ofed = false;
};

fs::path modules_directory(const fs::path& root, const std::string& kernel);
fs::path kernel_symvers(const fs::path& root, const std::string& kernel);
fs::path our_source_directory(const fs::path& root);

// The name must also be safe to hand to DKMS, which puts it into shell commands.
bool is_installed_kernel(const fs::path& root, const std::string& kernel);
// Oldest first.
std::vector<std::string> installed_kernels(const fs::path& root);

// Providers are found by the symbols they export, following depmod's choice as modprobe will.
ModuleIndex read_module_index(const fs::path& root, const std::string& kernel);
// Whether OFED's DKMS source or its headers are installed, for any kernel.
bool is_ofed_installed(const fs::path& root);
// Every nv-p2p.h that a GPU driver's source tree holds.
std::vector<fs::path> gpu_headers(const fs::path& root);

}  // namespace peermem
