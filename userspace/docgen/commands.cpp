#include "cli/command_line.hpp"
#include "docgen/docgen.hpp"

namespace peermem {
namespace {

CommandInfo describe(const CLI::App& app, const std::string& name) {
    CommandInfo command{.name = name, .description = app.get_description(), .options = {}};
    for (const CLI::Option* option : app.get_options()) {
        std::vector<std::string> names;
        for (const auto& letter : option->get_snames()) {
            names.push_back("-" + letter);
        }
        for (const auto& word : option->get_lnames()) {
            names.push_back("--" + word);
        }
        // An option without a group is hidden.
        if (!option->get_group().empty()) {
            command.options.push_back({.names = names,
                                       .value_name = value_name_of(*option),
                                       .choices = choices_of(*option),
                                       .description = option->get_description(),
                                       .is_repeatable = option->get_expected_max() > 1,
                                       .is_required = option->get_required()});
        }
    }
    return command;
}

}  // namespace

Commands describe_commands() {
    Arguments unused;
    const std::unique_ptr<const CLI::App> root = declare_command_line(unused);
    Commands commands{describe(*root, "")};
    for (const CLI::App* command : root->get_subcommands({})) {
        commands.push_back(describe(*command, command->get_name()));
    }
    return commands;
}

}  // namespace peermem
