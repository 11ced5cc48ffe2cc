#pragma once

#include "rules/options.hpp"

namespace peermem {

// Errors for fewer devices than the user expects, and a warning for fewer than a GB10 has.
Findings check_inventory(const Snapshot& snapshot, const CheckOptions& options);

}  // namespace peermem
