#pragma once

#include <CLI/CLI.hpp>

#include "cli/arguments.hpp"

namespace peermem {

inline constexpr const char* program_name = "peermem-check";

// The one declaration of every command and option. `make docs` generates the manual page's options and the shell
// completions from it. Parsing writes the values into `arguments`, and the callbacks may throw Error.
std::unique_ptr<CLI::App> declare_command_line(Arguments& arguments);

// As in FILE, and empty for a flag.
std::string value_name_of(const CLI::Option& option);
// Empty unless the value is one of a fixed set.
std::vector<std::string> choices_of(const CLI::Option& option);

}  // namespace peermem
