#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/modules/module_file.hpp"
#include "os/files.hpp"

namespace peermem {

enum class BuildState { interrupted, built, waiting, failed, unsupported };
constexpr auto names_of(BuildState /*tag*/) {
    return std::array{"interrupted", "built", "waiting", "failed", "unsupported"};
}

// What `sync` last did for one kernel, and why.
struct SyncRecord {
    BuildState state = BuildState::interrupted;
    // A checksum of the relevant files' metadata. While it is unchanged, no file needs to be opened.
    std::string stamp;
    // A checksum of the files that the installed module was built from.
    std::string fingerprint;
    // The providers that the module was built against. This is the only check on a kernel without CRCs.
    std::vector<std::string> provider_ids;
    std::vector<std::string> log;

    bool operator==(const SyncRecord&) const = default;
};

fs::path sync_records_directory(const fs::path& root);
// A missing, damaged or newer record reads as none, which only costs a rebuild.
std::optional<SyncRecord> read_sync_record(const fs::path& root, const std::string& kernel);
std::string sync_record_text(const SyncRecord& record);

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
