#include "machine/snapshot.hpp"

#include <linux/capability.h>
#include <sys/resource.h>

#include "machine/module_index.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

std::string field(const fs::path& file, std::string_view key) {
    const std::string text = read_value(file);
    for (const auto line : split(text, '\n')) {
        if (line.starts_with(key)) {
            return std::string(trim(line.substr(key.size())));
        }
    }
    return {};
}

// Inside a user namespace the bit is set, and the kernel does not honour it for these two.
bool has_capability(const fs::path& root, unsigned capability) {
    const std::string mapping = read_value(root / "proc/self/uid_map");
    const auto bits = parse_number<uint64_t>(field(root / "proc/self/status", "CapEff:"), 16);
    return (mapping.empty() || mapping.ends_with(" 4294967295")) && ((bits.value_or(0) >> capability) & 1) != 0;
}

std::optional<uint64_t> memlock_limit(const fs::path& root) {
    rlimit limit{};
    if (has_capability(root, CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
        limit.rlim_cur == RLIM_INFINITY) {
        return std::nullopt;
    }
    return limit.rlim_cur;
}

}  // namespace

void refresh_running_kernel(const fs::path& root, Snapshot& snapshot) {
    std::vector<std::string> providers;
    if (const auto& tree = snapshot.tree) {
        providers = {tree->rdma_provider ? tree->rdma_provider->name : "",
                     tree->gpu_provider ? tree->gpu_provider->name : ""};
    }
    snapshot.running = read_running_kernel(root, providers);
}

void read_next_kernel(const fs::path& root, Snapshot& snapshot) {
    if (const auto kernels = installed_kernels(root); !kernels.empty() && kernels.back() != snapshot.running.release) {
        snapshot.next_tree = read_module_tree(root, kernels.back());
    }
}

Snapshot read_snapshot(const fs::path& root) {
    Snapshot snapshot;
    if (const auto release = read_running_kernel(root).release; is_installed_kernel(root, release)) {
        snapshot.tree = read_module_tree(root, release);
    }
    refresh_running_kernel(root, snapshot);
    snapshot.pci_gpus = read_gpus(root);
    snapshot.rdma_devices = read_rdma_devices(root);

    // A provider that is built into the kernel shows on disk only in the headers.
    const auto& tree = snapshot.tree;
    const bool disk_answers = tree && (tree->rdma_provider || tree->has_headers);
    if (!disk_answers && snapshot.running.client() == nullptr && !snapshot.rdma_devices.empty()) {
        snapshot.running_has_peer_api = running_kernel_has_peer_api(root);
    }

    const fs::path os_release = root / "etc/os-release";
    snapshot.is_ubuntu = contains(field(os_release, "ID=") + field(os_release, "ID_LIKE="), "ubuntu");
    snapshot.settings = read_settings(root);
    snapshot.may_load_modules = has_capability(root, CAP_SYS_MODULE);
    snapshot.memlock_limit = memlock_limit(root);
    return snapshot;
}

}  // namespace peermem
