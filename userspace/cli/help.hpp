#pragma once

// The text of --help and of `help`. `make docs` uses the same parts for the manual pages.

#include "cli/command.hpp"

namespace peermem {

// `topic` is a command's name or a finding's id. Throws Error for any other.
std::string help_text(const std::string& topic, const Page& page);

enum class Markup { plain, markdown };

// A finding's usual severity, summary, manual text, causes and remedies.
std::string finding_manual(Id id, const Page& page, Markup markup);
// As in " One of: a, b.", or empty.
std::string choices_sentence(const Option& option);
// As in " [HOST]", with `emphasis` before and after the name.
std::string operand_synopsis(const Command& command, std::string_view emphasis);

}  // namespace peermem
