#pragma once

// The kinds of option, and the options that several commands share.

#include "cli/command.hpp"
#include "cli/option_values.hpp"

namespace peermem {

Option flag(const char* name, const char* description, bool& target, bool value_if_given = true);
Option operand(const char* value_name, const char* description, Option::Read read);

Option::Read store_in(std::string& target);
Option::Read append_to(Words& target);
// An empty value counts as not given, because it comes from an unset shell variable.
Option::Read unless_empty(Option::Read read);

template <NamedEnum E>
Words names_in() {
    const auto names = names_of(E{});
    return {names.begin(), names.end()};
}

Option timeout_option(Arguments& arguments);
// The format, the output file, redaction and the timeout.
Options output_options(Arguments& arguments, const Words& formats);
// The same with every format of a report, and --verbose.
Options report_options(Arguments& arguments);
Options device_options(CheckOptions& check);
Options policy_options(Policy& policy);
Option require_option(CheckOptions& check);
Option root_option(Source& source);
Option from_option(Arguments& arguments);

}  // namespace peermem
