#pragma once

// Which findings `fix` can repair, and when it must not.

#include "rules/run.hpp"

namespace peermem {

struct Repairs {
    // Rebuild our module for the running kernel.
    bool rebuild = false;
    bool load = false;
    bool lift_memlock = false;
    // The bridges with ACS redirection. They are cleared only on request.
    std::vector<PciAddress> bridges;
};

Repairs plan_repairs(const Snapshot& snapshot, const Findings& findings);

// Why ACS must not be cleared on this machine now, or nothing.
std::optional<std::string> reason_to_keep_acs(const Snapshot& snapshot);
// The subset of those reasons that also forbids restoring ACS.
std::optional<std::string> reason_gpus_may_be_in_use(const Snapshot& snapshot);

}  // namespace peermem
