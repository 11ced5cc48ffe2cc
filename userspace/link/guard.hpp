#pragma once

#include "os/deadline.hpp"
#include "os/handle.hpp"

namespace peermem {

// The service that rolls a link back if the agent is killed. A service is out of reach of whatever ends the login, and
// systemd starts it again if it is killed itself. Only the holder of the undo record's lock may use what is here.
class LinkGuard {
public:
    LinkGuard();

    // Does nothing the second time, or without systemd. Throws Error, or fs::filesystem_error if a copy cannot be made.
    void start(std::chrono::seconds lifetime);
    // For the guard, when its work is done.
    static void remove_copy();

private:
    // Open from the start, since another directory could take its name once it has been removed.
    Fd own_directory_;
    bool is_started_ = false;
};

}  // namespace peermem
