#pragma once

// What the administrator has chosen, and what an earlier check has left for the next boot.

#include "os/files.hpp"

namespace peermem {

struct Settings {
    // Load our module even where the vendor's would work.
    bool prefer_ours = false;
    // A proof by peer-memory did not pass, and none has since.
    bool on_hold = false;
    // Names the first line of /etc/peermem.conf that means nothing. Only what needs the setting may fail for it.
    std::string problem{};
};

Settings read_settings(const fs::path& root);

fs::path hold_file(const fs::path& root);

}  // namespace peermem
