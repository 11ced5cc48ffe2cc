#pragma once

// Which findings `fix` can repair, and when it must not.

#include "rules/options.hpp"

namespace peermem {

struct Repairs {
    // Our module, for the running kernel.
    bool rebuild = false;
    bool load = false;
    bool lift_memlock = false;
    // These redirect. They are cleared only if that was asked for.
    std::vector<PciAddress> bridges;
};

Repairs plan_repairs(const Snapshot& snapshot, const Findings& findings);

// Why ACS must not be cleared on this machine now, or nothing.
std::optional<std::string> reason_to_keep_acs(const Snapshot& snapshot);
// The part of that which also holds for putting it back.
std::optional<std::string> reason_gpus_may_be_in_use(const Snapshot& snapshot);

}  // namespace peermem
