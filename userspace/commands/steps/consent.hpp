#pragma once

// What `fix` asks its user. The questions go to standard error, so that standard output stays one report.

#include "commands/commands.hpp"

namespace peermem {

// Shows the changes. False for a dry run, and if there are none.
bool agreed(const std::vector<Change>& changes, const FixOptions& options, const Deadline& deadline);

// From the terminal, without an echo. Nothing if there is no terminal, or no answer comes.
std::optional<std::string> ask_for_password(const std::string& prompt, const Deadline& deadline);

}  // namespace peermem
