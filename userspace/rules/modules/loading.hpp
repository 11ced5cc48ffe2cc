#pragma once

// Which client to load, and what it means when none is loaded.

#include "findings/finding.hpp"
#include "machine/snapshot.hpp"

namespace peermem {

// The kernel's answer to loading or unloading.
struct ModuleChange {
    std::string path;
    bool ours = false;
    int error_number = 0;
    bool timed_out = false;
    std::vector<std::string> kernel_log{};

    [[nodiscard]] bool succeeded() const { return error_number == 0 && !timed_out; }
};

struct LoadRequest {
    // At boot or through modprobe, where no person has asked for our module.
    bool automatic = false;
    std::string parameters{};
    // Only for `peermem-check load`, by which a person asks for the module itself.
    bool overrides_bans = false;
};

// In the order to try them: a vendor module that works wins, unless the administrator has opted
// in to ours. Points into `snapshot`.
std::vector<const ModuleFile*> load_candidates(const Snapshot& snapshot, const LoadRequest& request = {});

// The bans because of which no client is loaded unasked. Empty if there is a client that they allow.
std::vector<ModuleBan> bans_in_effect(const Snapshot& snapshot);

// Throws Error if /etc/peermem.conf cannot be understood, and would have to choose between two modules.
void require_clear_preference(const Snapshot& snapshot, const LoadRequest& request = {});

// Errors where the running modules are not the ones on disk, or do not belong together.
Findings check_running(const Snapshot& snapshot);

// Why no client is loaded. `wanted` says that this run would have loaded one, if permitted.
Findings check_absent_client(const Snapshot& snapshot, const std::vector<ModuleChange>& attempts, bool wanted);
Finding unload_failed(const Snapshot& snapshot, const ModuleChange& attempt);

}  // namespace peermem
