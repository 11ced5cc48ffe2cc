#pragma once

// The generator behind `make docs`, which is not installed. Its output is committed, so that a package can be
// cross-built, and a test fails if a committed file is out of date.

#include "cli/help.hpp"

namespace peermem {

// The check comes first.
using Commands = std::vector<Command>;

std::string findings_page();
std::string manual_synopsis(const Commands& commands);
std::string manual_options(const Commands& commands);
std::string bash_completion(const Commands& commands);
std::string zsh_completion(const Commands& commands);

}  // namespace peermem
