#pragma once

#include "findings/finding.hpp"
#include "machine/modules/module_tree.hpp"

namespace peermem {

// Checks what a kernel has on disk. Without an error, it has a client that should load.
Findings check_disk(const ModuleTree& tree);

// A warning if that kernel would boot without a client that loads.
Findings check_next_kernel(const ModuleTree& tree);

Finding build_failed(const ModuleTree& tree, const SyncRecord& record);
Finding source_missing(const std::string& kernel);

}  // namespace peermem
