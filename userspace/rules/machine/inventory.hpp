#pragma once

#include "rules/rule.hpp"

namespace peermem {

// Fewer devices than the user expects, or than a GB10 has.
Findings check_inventory(const Facts& facts);

}  // namespace peermem
