#pragma once

#include <functional>

#include "findings/finding.hpp"
#include "machine/modules/module_tree.hpp"
#include "os/deadline.hpp"
#include "os/handle.hpp"

namespace peermem {

enum class SyncAction { none, build, remove };
constexpr auto names_of(SyncAction /*tag*/) {
    return std::array{"none", "build", "remove"};
}

struct KernelSync {
    std::string kernel;
    SyncAction action = SyncAction::none;
    BuildState state = BuildState::interrupted;
    // Nothing has changed since the last run, so there is nothing new to report.
    bool idle = false;
    Findings findings{};
};

struct SyncOptions {
    bool dry_run = false;
    // For hooks: a kernel whose files have not changed is left as it is, even after a failed build.
    bool automatic = false;
    std::function<void(const std::string& kernel)> before_build{};
    // Empty means all.
    std::string only_kernel{};
};

Fd take_sync_lock(const Deadline& deadline);
// Brings every installed kernel up to date. Never loads or unloads anything.
std::vector<KernelSync> sync_kernels(const SyncOptions& options, const Deadline& deadline);

}  // namespace peermem
