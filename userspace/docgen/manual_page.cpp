// Sections of the manual page, in scdoc's format.

#include <fmt/core.h>

#include "cli/examples.hpp"
#include "docgen/docgen.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr const char* notice = "; Generated from userspace/cli/ by `make docs`.\n";

std::string escaped(std::string_view text) {
    std::string safe;
    for (const char character : text) {
        safe.append(character == '*' || character == '_' || character == '\\' ? "\\" : "").push_back(character);
    }
    return safe;
}

std::string term_of(const OptionInfo& option) {
    std::vector<std::string> names;
    for (const auto& name : option.names) {
        names.push_back("*" + name + "*");
    }
    const std::string value = option.value_name.empty() ? "" : "_" + option.value_name + "_";
    return join(names, ", ") + (names.empty() || value.empty() ? "" : " ") + value;
}

std::string entry_of(const OptionInfo& option) {
    return fmt::format("{}\n\t{}{}{}\n\n", term_of(option), escaped(option.description),
                       option.choices.empty() ? "" : " One of: " + join(option.choices, ", ") + ".",
                       option.is_repeatable && !option.names.empty() ? " It can be repeated." : "");
}

// An option that an earlier section has described is only named.
std::string section_of(const CommandInfo& command, std::vector<OptionInfo>& described) {
    std::string text;
    std::vector<std::string> shared;
    for (const auto& option : command.options) {
        if (option.names.empty() || !contains(described, option)) {
            text += entry_of(option);
            described.push_back(option);
        } else if (option.names.back() != "--help") {
            shared.push_back("*" + option.names.back() + "*");
        }
    }
    return shared.empty() ? text : text + "It also takes these options, as above: " + join(shared, ", ") + ".\n\n";
}

}  // namespace

std::string manual_synopsis(const Commands& commands) {
    std::vector<std::string> lines;
    for (const auto& command : commands) {
        std::string line = "*peermem-check" + (command.name.empty() ? "" : " " + command.name) + "* [_OPTION_...]";
        for (const auto& option : command.options) {
            if (option.names.empty()) {
                const std::string operand = term_of(option) + (option.is_repeatable ? "..." : "");
                line += option.is_required ? " " + operand : " [" + operand + "]";
            }
        }
        lines.push_back(line);
    }
    return notice + ("# SYNOPSIS\n\n" + join(lines, "++\n") + "\n\n");
}

std::string manual_options(const Commands& commands) {
    std::vector<OptionInfo> described;
    std::string text = notice + ("# OPTIONS\n\n" + section_of(commands.at(0), described) + "# COMMANDS\n\n");
    for (size_t i = 1; i < commands.size(); ++i) {
        text += fmt::format("## {}\n\n{}\n\n", commands[i].name, escaped(commands[i].description));
        text += section_of(commands[i], described);
    }
    text += "# EXAMPLES\n\n";
    for (const auto& example : examples()) {
        text += fmt::format("{}:\n\n\t{}\n\n", example.purpose, escaped(example.line));
    }
    return text;
}

}  // namespace peermem
