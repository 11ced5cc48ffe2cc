#pragma once

// What the administrator has chosen, and what an earlier check has left for the next boot.

#include "os/files.hpp"

namespace peermem {

struct Settings {
    // Load our module even where the vendor's would work.
    bool prefer_ours = false;
    // A proof of the GPU path failed, and none has passed since.
    bool on_hold = false;
};

// Throws Error for a line of /etc/peermem.conf that means nothing.
Settings read_settings(const fs::path& root);

fs::path hold_file(const fs::path& root);

}  // namespace peermem
