// Sections of the manual page, in scdoc's format.

#include <fmt/core.h>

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

std::string entry_of(const Option& option) {
    Words term{option.short_name.empty() ? "" : "*" + option.short_name + "*,",
               option.name.empty() ? "" : "*" + option.name + "*",
               option.value_name.empty() ? "" : "_" + option.value_name + "_"};
    std::erase(term, "");
    return fmt::format("{}\n\t{}{}{}\n\n", join(term, " "), escaped(option.description), choices_sentence(option),
                       option.count != Option::Count::once && !option.name.empty() ? " It can be repeated." : "");
}

// An option that an earlier section has described is only named.
std::string section_of(const Options& options, Words& described) {
    std::string text;
    Words shared;
    for (const auto& option : options) {
        if (const std::string entry = entry_of(option); option.name.empty() || !contains(described, entry)) {
            text += described.emplace_back(entry);
        } else if (option.name != "--help") {
            shared.push_back("*" + option.name + "*");
        }
    }
    return shared.empty() ? text : text + "It also takes these options, as above: " + join(shared, ", ") + ".\n\n";
}

}  // namespace

std::string manual_synopsis(const Commands& commands) {
    Words lines{"*peermem-check* [*check*] [_OPTION_...]"};
    for (size_t i = 1; i < commands.size(); ++i) {
        if (commands[i].group != CommandGroup::internal) {
            lines.push_back(fmt::format("*peermem-check {}* [_OPTION_...]{}", commands[i].name,
                                        operand_synopsis(commands[i], "_")));
        }
    }
    return notice + ("# SYNOPSIS\n\n" + join(lines, "++\n") + "\n\n");
}

std::string manual_options(const Commands& commands) {
    const Options modes = filtered(commands.at(0).options, &Option::is_mode);
    const Options others = filtered(commands.at(0).options, std::not_fn(&Option::is_mode));
    Words described;
    std::string text = notice + ("# MODES OF THE CHECK\n\n" + section_of(modes, described));
    text += "# OPTIONS\n\n" + section_of(others, described);
    for (std::string group : names_of(CommandGroup{})) {
        std::string sections;
        for (size_t i = 1; i < commands.size(); ++i) {
            if (name_of(commands[i].group) == group) {
                sections += fmt::format("## {}\n\n{}\n\n{}", commands[i].name, escaped(commands[i].description),
                                        section_of(commands[i].options, described));
            }
        }
        std::ranges::transform(group, group.begin(),
                               [](unsigned char letter) { return static_cast<char>(std::toupper(letter)); });
        text += fmt::format("# COMMANDS: {}\n\n{}", group, sections);
    }
    text += "# EXAMPLES\n\n";
    for (const auto& command : commands) {
        for (const auto& [purpose, line] : command.examples) {
            text += fmt::format("{}:\n\n\t{}\n\n", purpose, escaped(line));
        }
    }
    return text;
}

}  // namespace peermem
