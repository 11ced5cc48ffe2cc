#pragma once

// The program behind `make docs`. It is not installed. What it writes is committed, so that a package can be
// cross-built, and a test fails if a committed file is out of date.

#include <string>
#include <vector>

namespace peermem {

struct OptionInfo {
    // With their dashes. Empty for an operand.
    std::vector<std::string> names;
    // Empty for a flag.
    std::string value_name;
    std::vector<std::string> choices;
    std::string description;
    bool is_repeatable = false;
    bool is_required = false;

    bool operator==(const OptionInfo&) const = default;
};

struct CommandInfo {
    // Empty for the check.
    std::string name;
    std::string description;
    std::vector<OptionInfo> options;
};

// The check comes first.
using Commands = std::vector<CommandInfo>;

Commands describe_commands();

std::string findings_page();
std::string manual_synopsis(const Commands& commands);
std::string manual_options(const Commands& commands);
std::string bash_completion(const Commands& commands);
std::string zsh_completion(const Commands& commands);

}  // namespace peermem
