#pragma once

#include "os/deadline.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"

namespace peermem {

// Held until the descriptor is closed, also by children, which inherit it: a build that outlives a
// killed run still keeps others out. Throws Error, naming `command`, at the deadline. A wait of more than a
// moment is announced on standard error.
Fd take_lock(const fs::path& file, const std::string& command, const Deadline& deadline);
// For when the work is done: it takes the lock from the children too. DKMS leaves one behind, which sleeps for seconds.
void release_lock(const Fd& lock);

}  // namespace peermem
