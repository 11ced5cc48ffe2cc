#pragma once

#include "rules/rule.hpp"

namespace peermem {

// For a machine without GPUDirect, where a fault in a module calls for no action.
Findings as_needless(Findings module_faults);

}  // namespace peermem
