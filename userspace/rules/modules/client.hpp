#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The peer-memory client that is loaded or should be, weighed by whether this run needed it.
Findings check_operators(const Facts& facts);
Findings check_modules(const Facts& facts);
// For the running kernel and the next.
Findings check_ofed(const Facts& facts);
// For a machine without GPUDirect, where a fault in a module calls for no action.
Findings as_needless(Findings module_faults);

}  // namespace peermem
