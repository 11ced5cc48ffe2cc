#pragma once

// Applies the administrator's module bans, such as blacklist entries, to automatic loading.

#include "findings/finding.hpp"
#include "machine/snapshot.hpp"

namespace peermem {

// The bans on any name of the module. Jobs cannot tell our module from NVIDIA's, so these bans apply to every client.
std::vector<ModuleBan> bans_on_every_client(const Snapshot& snapshot);
// The same, plus the bans on this file or on a provider that would be loaded with it.
std::vector<ModuleBan> bans_on(const Snapshot& snapshot, const ModuleFile& client);
// Returns one finding for each configuration file.
Findings forbidden_by(const std::vector<ModuleBan>& bans);

}  // namespace peermem
