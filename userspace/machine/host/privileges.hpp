#pragma once

#include <cstdint>

#include "os/files.hpp"

namespace peermem {

struct Privileges {
    bool may_load_modules = false;
    // Absent if unlimited or unreadable.
    std::optional<uint64_t> memlock_limit;
    // With CAP_IPC_LOCK the limit does not apply.
    bool may_lock_any_amount = false;
    // Our drop-in is in place, so the next login has no limit.
    bool memlock_lifted = false;
};

Privileges read_privileges(const fs::path& root);
fs::path memlock_drop_in(const fs::path& root);

}  // namespace peermem
