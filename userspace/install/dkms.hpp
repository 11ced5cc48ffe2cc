#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "machine/modules/module_tree.hpp"
#include "os/deadline.hpp"

namespace peermem {

// Each function returns the error lines on failure, and no lines on success.
std::vector<std::string> dkms_rebuild(const std::string& kernel, const Deadline& deadline);
std::vector<std::string> dkms_remove(const std::string& kernel, const Deadline& deadline);
std::vector<std::string> index_modules(const std::string& kernel, const Deadline& deadline);

// Returns the first errors in a build log, or its last lines if no error is recognised.
std::vector<std::string> error_lines(std::string_view log);

// Writes what kmod/Makefile needs to know about the providers. `tree` must have no obstacle.
void write_build_inputs(const ModuleTree& tree, const fs::path& directory);

// The two generated files. `tree` must have no obstacle to the build.
std::string providers_symvers(const ModuleTree& tree);
std::string providers_header(const ModuleTree& tree);

}  // namespace peermem
