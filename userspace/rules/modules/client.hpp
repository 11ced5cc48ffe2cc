#pragma once

#include "rules/rule.hpp"

namespace peermem {

// Lowers the findings to info, for a machine without GPUDirect, where a faulty module needs no action.
Findings as_irrelevant(Findings module_faults);

}  // namespace peermem
