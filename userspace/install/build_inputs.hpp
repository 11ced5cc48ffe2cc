#pragma once

#include "machine/modules/module_tree.hpp"

namespace peermem {

// Writes what kmod/Makefile needs to know about the providers. `tree` must have no obstacle.
void write_build_inputs(const ModuleTree& tree, const fs::path& directory);

// The two generated files. `tree` must have no obstacle to the build.
std::string providers_symvers(const ModuleTree& tree);
std::string providers_header(const ModuleTree& tree);

}  // namespace peermem
