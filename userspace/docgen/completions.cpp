#include <fmt/core.h>

#include "cli/options.hpp"
#include "docgen/docgen.hpp"
#include "findings/id.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr const char* script_notice = "# Generated from userspace/cli/ by `make docs`.\n";

// The directory whose entries are the possible values, or nothing.
std::string directory_of(const Option& option) {
    if (option.value_name == "KVER") {
        return "/lib/modules";
    }
    if (option.value_name == "NIC") {
        return "/sys/class/infiniband";
    }
    return option.value_name == "GPU" ? "/proc/driver/nvidia/gpus" : "";
}

Words command_names(const Commands& commands) {
    return mapped(commands, &Command::name);
}

Words choices_of(const Option& option, const Commands& commands) {
    if (option.value_name.starts_with("ID")) {
        return names_in<Id>();
    }
    return option.value_name == "TOPIC" ? concatenated({command_names(commands), names_in<Id>()}) : option.choices;
}

bool takes_files(const Option& option) {
    return option.value_name == "FILE" || option.value_name == "DIR" || option.value_name == "PROGRAM";
}

std::string bash_words_of(const Command& command, const Commands& commands, Words words = {}) {
    bool has_file_operands = false;
    for (const auto& option : command.options) {
        const Words more = option.name.empty() ? choices_of(option, commands) : Words{option.name};
        words.insert(words.end(), more.begin(), more.end());
        has_file_operands = has_file_operands || (option.name.empty() && takes_files(option));
    }
    return fmt::format("choices=({}){}", join(words, " "),
                       has_file_operands ? " && [[ $current != -* ]] && return 0" : "");
}

std::string bash_value_cases(const Commands& commands) {
    std::string text;
    Words handled;
    for (const auto& command : commands) {
        for (const auto& option : command.options) {
            if (option.name.empty() || option.value_name.empty() || contains(handled, option.name)) {
                continue;
            }
            handled.push_back(option.name);
            const std::string directory = directory_of(option);
            const std::string choices = directory.empty() ? join(choices_of(option, commands), " ") : directory + "/*";
            text +=
                fmt::format("\t{}) {} ;;\n", (option.short_name.empty() ? "" : option.short_name + " | ") + option.name,
                            choices.empty() ? "return 0" : "choices=(" + choices + ")");
        }
    }
    return text;
}

std::string zsh_action_of(const Option& option, const Commands& commands) {
    if (const std::string directory = directory_of(option); !directory.empty()) {
        return "_files -W " + directory;
    }
    if (takes_files(option)) {
        return option.value_name == "DIR" ? "_files -/" : "_files";
    }
    const Words choices = choices_of(option, commands);
    return option.value_name == "HOST" ? "_hosts" : (choices.empty() ? " " : "(" + join(choices, " ") + ")");
}

std::string zsh_arguments_of(const Command& command, const Commands& commands) {
    std::string text;
    for (const auto& option : command.options) {
        const std::string repeat = option.count != Option::Count::once ? "*" : "";
        const std::string value = option.value_name.empty() ? "" : ":value:" + zsh_action_of(option, commands);
        const std::string name =
            option.name.empty() ? "" : option.name + "[" + first_sentence(option.description) + "]";
        text += " \\\n\t\t" + shell_word(join({repeat, name, value}, ""));
    }
    return text;
}

}  // namespace

std::string bash_completion(const Commands& commands) {
    std::string text = std::string("# shellcheck shell=bash\n") + script_notice + R"(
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
    text += fmt::format("\t\"\") {} ;;\n", bash_words_of(commands.at(0), commands, command_names(commands)));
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
        script_notice, zsh_arguments_of(commands.at(0), commands), join(command_names(commands), " "));
    text += "[[ $state == options ]] || return\ncase $line[1] in\n";
    for (const auto& command : commands) {
        text += fmt::format("{})\n\t_arguments -S{}\n\t;;\n", command.name, zsh_arguments_of(command, commands));
    }
    return text + "esac\n";
}

}  // namespace peermem
