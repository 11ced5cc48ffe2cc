#pragma once

// Chooses the peer-memory client to load, and explains why none is loaded.

#include "findings/finding.hpp"
#include "machine/snapshot.hpp"

namespace peermem {

// The result of loading or unloading a module.
struct ModuleChange {
    std::string path;
    bool ours = false;
    int error_number = 0;
    bool timed_out = false;
    std::vector<std::string> kernel_log{};

    [[nodiscard]] bool succeeded() const { return error_number == 0 && !timed_out; }
};

struct LoadRequest {
    // The load happens at boot or through modprobe, and not at a user's request.
    bool automatic = false;
    std::string parameters{};
    // Set only by `peermem-check load`, which is an explicit request for the module.
    bool overrides_bans = false;
};

// The clients in the order to try them. A working vendor module comes first, unless the administrator prefers ours.
// Points into `snapshot`.
std::vector<const ModuleFile*> load_candidates(const Snapshot& snapshot, const LoadRequest& request = {});

// The bans that prevent an automatic load. Empty if they allow at least one client.
std::vector<ModuleBan> bans_in_effect(const Snapshot& snapshot);

// Throws Error if /etc/peermem.conf is invalid and there are two modules to choose from.
void require_clear_preference(const Snapshot& snapshot, const LoadRequest& request = {});

// Errors where the running modules are not the ones on disk, or do not belong together.
Findings check_running(const Snapshot& snapshot);

// Why no client is loaded. `wanted` says that this run would have loaded one, if permitted.
Findings check_absent_client(const Snapshot& snapshot, const std::vector<ModuleChange>& attempts, bool wanted);
Finding unload_failed(const Snapshot& snapshot, const ModuleChange& attempt);

}  // namespace peermem
