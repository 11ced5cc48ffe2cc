#pragma once

// What the administrator's bans mean for a load that nobody has asked for.

#include "findings/finding.hpp"
#include "machine/snapshot.hpp"

namespace peermem {

// On any name of the module. Ours and NVIDIA's are one module to a job, so these forbid every client.
std::vector<ModuleBan> bans_on_every_client(const Snapshot& snapshot);
// Those, and the bans on this file or on a provider that would be loaded with it.
std::vector<ModuleBan> bans_on(const Snapshot& snapshot, const ModuleFile& client);
// One for each file.
Findings forbidden_by(const std::vector<ModuleBan>& bans);

}  // namespace peermem
