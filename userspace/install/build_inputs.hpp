#pragma once

#include "machine/modules/module_tree.hpp"

namespace peermem {

// Writes what kmod/Makefile needs to know about the providers. `tree` must have no obstacle.
void write_build_inputs(const ModuleTree& tree, const fs::path& directory);

}  // namespace peermem
