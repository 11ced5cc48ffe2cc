#include "cli/help.hpp"

#include <fmt/core.h>

#include "findings/catalogue.hpp"

namespace peermem {
namespace {

// The description follows the term, or goes below it if the term is long or the page is narrow.
std::string help_item(const std::string& term, size_t column, const std::string& description, const Page& page) {
    constexpr size_t min_description_width = 30;
    constexpr size_t narrow_column = 6;
    const size_t indent = column + min_description_width <= page.width ? column : narrow_column;
    const std::string lead = "  " + term;
    return lead.size() + 2 <= indent ? page.wrapped(fmt::format("{:{}}", lead, indent), description)
                                     : lead + "\n" + page.wrapped(std::string(indent, ' '), description);
}

std::string under_heading(std::string_view heading, const std::string& items) {
    return items.empty() ? "" : fmt::format("{}:\n{}", heading, items);
}

std::string option_items(const Command& command, const std::function<bool(const Option&)>& is_listed,
                         const Page& page) {
    constexpr size_t column = 27;
    std::string text;
    for (const auto& option : command.options) {
        if (is_listed(option)) {
            Words term{(option.short_name.empty() ? "" : option.short_name + ",") + option.name, option.value_name};
            std::erase(term, "");
            text +=
                help_item(join(term, " "), column, first_sentence(option.description) + choices_sentence(option), page);
        }
    }
    return text;
}

std::string examples_text(const Command& command, const Page& page) {
    std::string text;
    for (const auto& [purpose, line] : command.examples) {
        text += page.wrapped("  # ", purpose) + page.command(2, line);
    }
    return under_heading("Examples", text);
}

std::string overview(const std::vector<Command>& commands, const Page& page) {
    constexpr size_t column = 12;
    const Command& check = commands[0];
    Words parts{page.wrapped("", "Proves with a verified transfer that GPUDirect RDMA works, or finds out why not."),
                page.wrapped("Usage: ", "peermem-check [COMMAND] [OPTION...]")};
    for (const auto group : {CommandGroup::test, CommandGroup::diagnose, CommandGroup::repair, CommandGroup::module}) {
        std::string items;
        for (const auto& command : commands) {
            items += command.group == group ? help_item(command.name, column, first_sentence(command.description), page)
                                            : "";
        }
        parts.push_back(under_heading(name_of(group), items));
    }
    parts.push_back(under_heading("Modes of the check", option_items(check, &Option::is_mode, page)));
    parts.push_back(under_heading("Options of the check", option_items(check, std::not_fn(&Option::is_mode), page)));
    parts.push_back(examples_text(check, page));
    parts.push_back(
        page.wrapped("Exit status: ", "0 passed, 1 failed, 2 wrong usage or unreadable input, 3 not proved.") +
        page.wrapped("", "For the options of a command, or the meaning of a finding:") +
        page.command(2, "peermem-check help COMMAND") + page.command(2, "peermem-check help FINDING-ID"));
    return paragraphs(parts);
}

std::string command_help(const Command& command, const Page& page) {
    const auto is_operand = [](const Option& option) { return option.name.empty(); };
    return paragraphs({page.wrapped("", command.description),
                       page.wrapped("Usage: ", fmt::format("{} {} [OPTION...]{}", program_name, command.name,
                                                           operand_synopsis(command, ""))),
                       under_heading("Arguments", option_items(command, is_operand, page)),
                       under_heading("Options", option_items(command, std::not_fn(is_operand), page)),
                       examples_text(command, page), "For more, see: man peermem-check\n"});
}

// Keeps only the text of each link, since the pages that they lead to are not installed.
std::string without_links(std::string text) {
    for (size_t end = text.find("]("); end != npos; end = text.find("](")) {
        const size_t start = text.rfind('[', end);
        text.erase(end, text.find(')', end) + 1 - end);
        text.erase(std::min(start, text.size()), 1);
    }
    return text;
}

}  // namespace

std::string choices_sentence(const Option& option) {
    return option.choices.empty() ? "" : " One of: " + join(option.choices, ", ") + ".";
}

std::string operand_synopsis(const Command& command, std::string_view emphasis) {
    std::string text;
    for (const auto& option : command.options) {
        if (option.name.empty()) {
            const std::string term = fmt::format("{0}{1}{0}{2}", emphasis, option.value_name,
                                                 option.count == Option::Count::several ? "..." : "");
            text += option.is_required ? " " + term : " [" + term + "]";
        }
    }
    return text;
}

std::string finding_manual(Id id, const Page& page, Markup markup) {
    const CatalogueEntry& entry = catalogue_entry(id);
    const bool is_markdown = markup == Markup::markdown;
    const auto code = [&](std::string_view text) { return fmt::format("{0}{1}{0}", is_markdown ? "`" : "", text); };
    const std::string text =
        is_markdown
            ? fmt::format("### {}\n\n", code(name_of(id))) +
                  page.wrapped("", fmt::format("**{}.** {} {}", name_of(entry.severity), entry.summary, entry.manual))
            : page.wrapped("", fmt::format("{} (usual severity: {})", name_of(id), name_of(entry.severity))) + "\n" +
                  page.wrapped("", fmt::format("{} {}", entry.summary, without_links(std::string(entry.manual))));
    Words causes = mapped(entry.causes, [&](Id cause) { return code(name_of(cause)); });
    if (entry.follows_any_error) {
        causes.emplace_back("any other error");
    }
    std::string items = causes.empty() ? "" : page.wrapped("- ", "Can follow from: " + join(causes, ", ") + ".");
    for (const auto& [actor, action, command, wording] : entry.remedies) {
        items +=
            page.wrapped("- ", fmt::format("Remedy ({}): {}{}", name_of(actor), action, command.empty() ? "." : ":"));
        items += command.empty() ? "" : page.command(is_markdown ? 2 : 4, code(command));
    }
    return paragraphs({text, items});
}

std::string help_text(const std::string& topic, const Page& page) {
    Arguments unused;
    const auto commands = all_commands(unused);
    if (const auto command = std::ranges::find(commands, topic, &Command::name); command != commands.end()) {
        return command == commands.begin() ? overview(commands, page) : command_help(*command, page);
    }
    if (const auto id = from_name<Id>(topic)) {
        return finding_manual(*id, page, Markup::plain);
    }
    throw Error(ExitCode::usage, "there is no command or finding '" + topic + "'", "see peermem-check --help");
}

}  // namespace peermem
