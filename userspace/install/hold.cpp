#include "install/hold.hpp"

#include <unistd.h>

#include "machine/settings.hpp"

namespace peermem {

void set_hold(bool on_hold) {
    const fs::path file = hold_file("/");
    try {
        if (on_hold && access(file.parent_path().c_str(), W_OK) == 0) {
            replace_file(file, "{\"version\": 1}\n");
        } else if (!on_hold) {
            unlink(file.c_str());
        }
    } catch (const std::system_error&) {
        // A full disk must not keep the check from unloading the module or from reporting.
        return;
    }
}

}  // namespace peermem
