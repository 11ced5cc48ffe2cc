#include "os/lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdio>
#include <thread>

#include "os/error.hpp"

namespace peermem {

Fd take_lock(const fs::path& file, const std::string& command, const Deadline& deadline) {
    fs::create_directories(file.parent_path());
    // Not readable by others, who could otherwise hold it and stall apt.
    Fd lock(open(file.c_str(), O_RDWR | O_CREAT, 0600));
    if (!lock) {
        throw_errno(file);
    }
    std::optional<Deadline> quiet(std::in_place, std::chrono::milliseconds(500));
    while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) {
            throw_errno("flock");
        }
        if (deadline.expired()) {
            throw Error(ExitCode::unproven, "another " + command + " is still running",
                        "wait for it, then run this again");
        }
        if (quiet && quiet->expired()) {
            fprintf(stderr, "peermem: waiting for another %s to finish\n", command.c_str());
            quiet.reset();
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return lock;
}

void release_lock(const Fd& lock) {
    if (lock && flock(lock.get(), LOCK_UN) != 0) {
        throw_errno("flock");
    }
}

}  // namespace peermem
