#pragma once

#include "os/deadline.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"

namespace peermem {

// The lock is held until the descriptor is closed. Children inherit it, so a build that outlives a killed run still
// excludes other runs. Throws Error, naming `command`, at the deadline. Long waits are reported on standard error.
Fd take_lock(const fs::path& file, const std::string& command, const Deadline& deadline);
// Releases the lock for the children too. DKMS leaves a child behind that sleeps for several seconds.
void release_lock(const Fd& lock);

}  // namespace peermem
