#include "cli/arguments.hpp"

#include "cli/command_line.hpp"
#include "cli/transfer_options.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

// The options of the check are accepted before a command's name too, as in `peermem-check --json topo`.
void move_command_to_front(const CLI::App& root, Words& words) {
    auto word = words.begin();
    while (word != words.end() && word->size() > 1 && word->starts_with('-') && *word != "--") {
        const auto* option = root.get_option_no_throw(*word);
        const bool takes_value = option != nullptr && !value_name_of(*option).empty();
        word += takes_value && word + 1 != words.end() ? 2 : 1;
    }
    if (word != words.end() && from_name<Command>(*word).value_or(Command::check) != Command::check) {
        std::rotate(words.begin(), word, word + 1);
    }
}

const CLI::App& chosen_command(const CLI::App& root) {
    return root.get_subcommands().empty() ? root : *root.get_subcommands().front();
}

Words given_values(const CLI::App& command, const char* name) {
    const auto* option = command.get_option_no_throw(name);
    return option != nullptr ? option->results() : Words();
}

// Even the report of a usage error needs these, and after one the options' callbacks may not have run.
void read_essentials(const CLI::App& root, Arguments& arguments) {
    const CLI::App& command = chosen_command(root);
    arguments.command = from_name<Command>(command.get_name()).value_or(Command::check);
    if (const Words output = given_values(command, "--output"); !output.empty()) {
        arguments.output = output.back();
    }
    if (!given_values(command, "--hook").empty()) {
        arguments.format = Format::text;
    } else if (!given_values(command, "--json").empty()) {
        arguments.format = Format::json;
    } else if (const Words format = given_values(command, "--format");
               !format.empty() && arguments.command != Command::snapshot) {
        arguments.format = from_name<Format>(format.back()).value_or(Format::text);
    }
    for (const Words& files : {given_values(command, "--from"), given_values(command, "FILE"), root.remaining(true)}) {
        for (const auto& file : files) {
            arguments.inputs.push_back(file.starts_with("--from=") ? file.substr(file.find('=') + 1) : file);
        }
    }
}

Error usage_error(const CLI::App& root, const CLI::ParseError& error) {
    const CLI::App& command = chosen_command(root);
    const bool is_root = &command == &root;
    const std::string see_help = is_root ? "see peermem-check --help" : "see peermem-check help " + command.get_name();
    const Words unknown = root.remaining(true);
    if (is_root && !unknown.empty() && !unknown[0].starts_with('-')) {
        return {ExitCode::usage, "there is no command '" + unknown[0] + "'", see_help};
    }
    const std::string option = unknown.empty() ? "" : unknown[0].substr(0, unknown[0].find('='));
    if (option.starts_with('-') && root.get_option_no_throw(option) != nullptr) {
        return {ExitCode::usage, option + " cannot be used with " + command.get_name(), see_help};
    }
    return {ExitCode::usage, error.what(), see_help};
}

}  // namespace

bool parse_arguments(int argc, char** argv, Arguments& arguments) {
    Words words(argv + std::min(argc, 1), argv + argc);
    // All that follows belongs to the program, whatever it looks like.
    if (words.size() > 2 && words[0] == name_of(Command::run) && words[1] == "--") {
        arguments.command = Command::run;
        arguments.operands.assign(words.begin() + 2, words.end());
        return true;
    }
    const auto root = declare_command_line(arguments);
    move_command_to_front(*root, words);
    if (!words.empty() && words[0] == name_of(Command::help)) {
        words.erase(words.begin());
        if (!words.empty() && !words[0].starts_with('-') && !from_name<Command>(words[0])) {
            throw Error(ExitCode::usage, "there is no command '" + words[0] + "'", "see peermem-check --help");
        }
        words.emplace_back("--help");
    }
    try {
        root->parse(Words(words.rbegin(), words.rend()));
    } catch (const CLI::Success& help) {
        root->exit(help);
        return false;
    } catch (const CLI::ParseError& error) {
        read_essentials(*root, arguments);
        throw usage_error(*root, error);
    } catch (const Error&) {
        read_essentials(*root, arguments);
        throw;
    }
    read_essentials(*root, arguments);
    if (contains(std::array{Command::transfer, Command::cluster, Command::nccl, Command::fix}, arguments.command)) {
        complete_transfer_options(arguments);
    } else if (arguments.timeout == 0s) {
        arguments.timeout = arguments.command == Command::sync ? 1800s : 120s;
    }
    return true;
}

}  // namespace peermem
