// Reads the command line. This is the only file that includes CLI11, which is slow to compile.

#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/help.hpp"
#include "cli/options.hpp"
#include "cluster/launcher.hpp"
#include "os/version.hpp"

namespace peermem {
namespace {

// An operand is known by its value's name.
const std::string& key_of(const Option& option) {
    return option.name.empty() ? option.value_name : option.name;
}

const Option* find_option(const Command& command, std::string_view word) {
    return find_first(command.options, [&](const Option& option) {
        return word.starts_with('-') && (option.name == word || option.short_name == word);
    });
}

// Removes the command's name from `words`. The check's options may come before it, as in `peermem-check --json topo`.
const Command& take_command(const std::vector<Command>& commands, Words& words) {
    auto word = words.begin();
    while (word != words.end() && word->size() > 1 && word->starts_with('-') && *word != "--") {
        const Option* option = find_option(commands[0], *word);
        const bool takes_value = option != nullptr && !option->value_name.empty();
        word += takes_value && word + 1 != words.end() ? 2 : 1;
    }
    const auto named = word == words.end() ? commands.end() : std::ranges::find(commands, *word, &Command::name);
    if (named == commands.end()) {
        return commands[0];
    }
    words.erase(word);
    return *named;
}

// Removes the words after --, if the command takes several operands. CLI11 would split a word such as [a,b].
Words take_literal_operands(const Command& command, Words& words) {
    const auto mark = std::ranges::find(words, "--");
    if (mark == words.end() || std::ranges::none_of(command.options, [](const Option& option) {
            return option.name.empty() && option.count == Option::Count::several;
        })) {
        return {};
    }
    Words operands(mark + 1, words.end());
    words.erase(mark, words.end());
    return operands;
}

void declare_options(CLI::App& app, const Command& command, bool has_literal_operands) {
    app.set_help_flag();
    for (const auto& option : command.options) {
        const std::string names = (option.short_name.empty() ? "" : option.short_name + ",") + key_of(option);
        CLI::Option* added = option.value_name.empty() ? app.add_flag(names)->disable_flag_override()
                                                       : app.add_option(names)->type_name(option.value_name);
        added->required(option.is_required && !has_literal_operands);
        if (option.count == Option::Count::several) {
            added->expected(1, -1)->allow_extra_args();
        }
        if (option.count != Option::Count::once) {
            added->take_all();
        }
    }
    for (const auto& option : command.options) {
        for (const auto& name : option.excluded) {
            app.get_option(key_of(option))->excludes(app.get_option(name));
        }
        for (const auto& name : option.needed) {
            app.get_option(key_of(option))->needs(app.get_option(name));
        }
    }
    if (find_option(command, "--version") == nullptr) {
        app.add_flag("--version");
    }
}

Error usage_error(const Command& command, const Command& check, const Words& unknown, const std::string& problem) {
    const bool is_check = &command == &check;
    const std::string see_help = is_check ? "see peermem-check --help" : "see peermem-check help " + command.name;
    if (is_check && !unknown.empty() && !unknown[0].starts_with('-')) {
        return {ExitCode::usage, "there is no command '" + unknown[0] + "'", see_help};
    }
    const std::string option = unknown.empty() ? "" : unknown[0].substr(0, unknown[0].find('='));
    if (find_option(check, option) != nullptr) {
        return {ExitCode::usage, option + " cannot be used with " + command.name, see_help};
    }
    return {ExitCode::usage, problem, see_help};
}

void read_values(const Option& option, const Words& words) {
    for (const auto& word : words) {
        const auto pieces = split(word, ',');
        const bool is_list = option.count == Option::Count::list && !pieces.empty();
        for (const auto& value : is_list ? Words(pieces.begin(), pieces.end()) : Words{word}) {
            if (!option.choices.empty() && !contains(option.choices, value)) {
                throw invalid_value(option.name, value, "give one of: " + join(option.choices, ", "));
            }
            option.read(option.value_name.empty() ? "" : value);
        }
    }
}

// Returns the first error. All options are read anyway, because the format and the output file apply to errors too.
std::optional<Error> read_options(const CLI::App& app, const Command& command, const Words& literal_operands) {
    std::optional<Error> first_error;
    for (const auto& option : command.options) {
        try {
            read_values(option, app.get_option(key_of(option))->results());
            read_values(option, option.name.empty() ? literal_operands : Words());
        } catch (const Error& error) {
            first_error = first_error.value_or(error);
        }
    }
    return first_error;
}

// After a usage error, any word may have been meant as an input, which the error's report must not replace.
void protect_possible_inputs(const Words& words, Arguments& arguments) {
    for (size_t i = 0; i < words.size(); ++i) {
        if (i == 0 || (words[i - 1] != "-o" && words[i - 1] != "--output")) {
            arguments.inputs.push_back(words[i].starts_with("--from=") ? words[i].substr(words[i].find('=') + 1)
                                                                       : words[i]);
        }
    }
}

Command printing(const std::string& text) {
    return {.name = "", .group = CommandGroup::internal, .description = "", .run = [text](const Deadline&) {
                return text;
            }};
}

}  // namespace

Command parse_command_line(Words words, Arguments& arguments) {
    const auto commands = all_commands(arguments);
    const Command& command = take_command(commands, words);
    arguments.reports_errors = command.writes != Command::Writes::report_from_rank_0 || !is_other_rank();
    const Words literal_operands = take_literal_operands(command, words);
    CLI::App app;
    declare_options(app, command, !literal_operands.empty());
    std::optional<Error> syntax_error;
    try {
        app.parse(Words(words.rbegin(), words.rend()));
    } catch (const CLI::ParseError& error) {
        syntax_error = usage_error(command, commands[0], app.remaining(), error.what());
    }
    if (app.count("--help") > 0) {
        return printing(help_text(command.name, page_of(STDOUT_FILENO)));
    }
    if (app.count("--version") > 0) {
        return printing(std::string(program_name) + " " + std::string(version) + "\n");
    }
    const auto value_error = read_options(app, command, literal_operands);
    if (const auto& error = value_error ? value_error : syntax_error) {
        protect_possible_inputs(words, arguments);
        throw Error(*error);
    }
    arguments.redacts =
        !arguments.no_redact && (arguments.format == Format::markdown || command.writes == Command::Writes::snapshot);
    command.complete_options();
    if (arguments.timeout == std::chrono::seconds(0)) {
        arguments.timeout = command.default_timeout();
    }
    return command;
}

}  // namespace peermem
