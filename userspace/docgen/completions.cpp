#include <fmt/core.h>

#include <algorithm>

#include "docgen/docgen.hpp"
#include "findings/id.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using Words = std::vector<std::string>;

constexpr const char* notice = "# Generated from userspace/cli/ by `make docs`.\n";

// The directory whose entries are the possible values, or nothing.
std::string directory_of(const OptionInfo& option) {
    if (option.value_name == "KVER") {
        return "/lib/modules";
    }
    if (option.value_name == "NIC") {
        return "/sys/class/infiniband";
    }
    return option.value_name == "GPU" ? "/proc/driver/nvidia/gpus" : "";
}

Words command_names(const Commands& commands) {
    Words names;
    for (size_t i = 1; i < commands.size(); ++i) {
        names.push_back(commands[i].name);
    }
    return names;
}

Words choices_of(const OptionInfo& option, const Commands& commands) {
    if (option.value_name.starts_with("ID")) {
        const auto ids = names_of(Id{});
        return {ids.begin(), ids.end()};
    }
    return option.names.empty() && option.value_name == "COMMAND" ? command_names(commands) : option.choices;
}

bool takes_files(const OptionInfo& option) {
    return option.value_name == "FILE" || option.value_name == "DIR" || option.value_name == "PROGRAM";
}

std::string bash_words_of(const CommandInfo& command, const Commands& commands) {
    Words words = command.name.empty() ? command_names(commands) : Words();
    bool has_file_operands = false;
    for (const auto& option : command.options) {
        const Words more = option.names.empty() ? choices_of(option, commands) : Words{option.names.back()};
        words.insert(words.end(), more.begin(), more.end());
        has_file_operands = has_file_operands || (option.names.empty() && takes_files(option));
    }
    return fmt::format("choices=({}){}", join(words, " "),
                       has_file_operands ? " && [[ $current != -* ]] && return 0" : "");
}

std::string bash_value_cases(const Commands& commands) {
    std::string text;
    Words handled;
    for (const auto& command : commands) {
        for (const auto& option : command.options) {
            if (option.names.empty() || option.value_name.empty() || contains(handled, option.names.back())) {
                continue;
            }
            handled.push_back(option.names.back());
            const std::string directory = directory_of(option);
            const std::string choices = directory.empty() ? join(choices_of(option, commands), " ") : directory + "/*";
            text += fmt::format("\t{}) {} ;;\n", join(option.names, " | "),
                                choices.empty() ? "return 0" : "choices=(" + choices + ")");
        }
    }
    return text;
}

std::string zsh_action_of(const OptionInfo& option, const Commands& commands) {
    if (const std::string directory = directory_of(option); !directory.empty()) {
        return "_files -W " + directory;
    }
    if (takes_files(option)) {
        return option.value_name == "DIR" ? "_files -/" : "_files";
    }
    const Words choices = choices_of(option, commands);
    return option.value_name == "HOST" ? "_hosts" : (choices.empty() ? " " : "(" + join(choices, " ") + ")");
}

std::string zsh_arguments_of(const CommandInfo& command, const Commands& commands) {
    std::string text;
    for (const auto& option : command.options) {
        const std::string repeat = option.is_repeatable ? "*" : "";
        const std::string value = option.value_name.empty() ? "" : ":value:" + zsh_action_of(option, commands);
        const std::string name =
            option.names.empty() ? "" : option.names.back() + "[" + first_sentence(option.description) + "]";
        text += " \\\n\t\t" + shell_word(join({repeat, name, value}, ""));
    }
    return text;
}

}  // namespace

std::string bash_completion(const Commands& commands) {
    std::string text = std::string("# shellcheck shell=bash\n") + notice + R"(
_peermem_check() {
	local current=${COMP_WORDS[COMP_CWORD]} word choices command=""
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		case $word in
		)" + join(command_names(commands), " | ") +
                       R"() command=${command:-$word} ;;
		esac
	done
	case $command in
)";
    for (const auto& command : commands) {
        text += fmt::format("\t\"{}\") {} ;;\n", command.name, bash_words_of(command, commands));
    }
    return text + "\tesac\n\tcase ${COMP_WORDS[COMP_CWORD - 1]} in\n" + bash_value_cases(commands) + R"(	esac
	# Not compgen -W, which would expand what it finds in those directories.
	COMPREPLY=()
	for word in "${choices[@]##*/}"; do
		[[ $word != "$current"* || $word == '*' ]] || COMPREPLY+=("$word")
	done
}

complete -o default -F _peermem_check peermem-check
)";
}

std::string zsh_completion(const Commands& commands) {
    std::string text = fmt::format(
        "#compdef peermem-check\n{}\nlocal state line\n_arguments -C{} \\\n\t\t'1:command:({})' "
        "'*::option:->options'\n\n",
        notice, zsh_arguments_of(commands.at(0), commands), join(command_names(commands), " "));
    text += "[[ $state == options ]] || return\ncase $line[1] in\n";
    for (size_t i = 1; i < commands.size(); ++i) {
        text +=
            fmt::format("{})\n\t_arguments -S{}\n\t;;\n", commands[i].name, zsh_arguments_of(commands[i], commands));
    }
    return text + "esac\n";
}

}  // namespace peermem
