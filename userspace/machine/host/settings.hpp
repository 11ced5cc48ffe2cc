#pragma once

// What the administrator has chosen, and what an earlier check has left for the next boot.

#include "os/files.hpp"

namespace peermem {

struct Settings {
    // Load our module even where the vendor's would work.
    bool prefer_ours = false;
    // A proof of the peer-memory path failed or did not finish, and none has passed since.
    bool on_hold = false;
    // Describes the first invalid line of /etc/peermem.conf. It only fails commands that need the setting.
    std::string problem{};
};

Settings read_settings(const fs::path& root);

fs::path hold_file(const fs::path& root);

}  // namespace peermem
