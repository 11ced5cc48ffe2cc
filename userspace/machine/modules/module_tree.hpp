#pragma once

#include "machine/modules/module_file.hpp"
#include "machine/modules/sync_record.hpp"

namespace peermem {

// The name and path of a provider that is part of the kernel image.
inline constexpr const char* built_in = "vmlinux";

// What one installed kernel has on disk.
struct ModuleTree {
    std::string kernel;
    // Empty for a copied tree, which may be of any architecture.
    std::string architecture;
    bool has_headers = false;
    bool has_our_source = false;
    // The nv-p2p.h of the installed driver's own version.
    std::optional<std::string> gpu_header;

    std::optional<ModuleFile> rdma_provider;
    std::optional<ModuleFile> gpu_provider;
    std::optional<ModuleFile> mlx5;
    std::optional<ModuleFile> ours;
    std::vector<ModuleFile> other_clients;
    std::optional<SyncRecord> last_sync;
    // Whether OFED is installed at all, and whether this kernel has its modules.
    bool is_ofed_installed = false;
    std::optional<bool> has_ofed_modules;
};

ModuleTree read_module_tree(const fs::path& root, const std::string& kernel);

}  // namespace peermem
