#pragma once

#include "findings/finding.hpp"
#include "machine/modules/module_tree.hpp"

namespace peermem {

// Checks a kernel's module files. If there is no error, the kernel has a client that should load.
Findings check_disk(const ModuleTree& tree);

// Returns a warning if this kernel would boot without a loadable client.
Findings check_next_kernel(const ModuleTree& tree);

Finding build_failed(const ModuleTree& tree, const SyncRecord& record);
Finding source_missing(const std::string& kernel);
// Lowers the findings to info, for a machine without GPUDirect, where a faulty module needs no action.
Findings as_irrelevant(Findings module_faults);

}  // namespace peermem
