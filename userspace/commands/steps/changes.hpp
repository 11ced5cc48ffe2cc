#pragma once

// What `fix` asks its user. The questions go to standard error, so that standard output stays one report.

#include "commands/commands.hpp"
#include "install/undo_record.hpp"

namespace peermem {

// Shows the changes. False for a dry run, and if there are none.
bool agreed(const std::vector<Change>& changes, const FixOptions& options, const Deadline& deadline);

// From the terminal, without an echo. Nothing if there is no terminal, or no answer comes.
std::optional<std::string> ask_for_password(const std::string& prompt, const Deadline& deadline);

std::vector<Change> as_changes(const UndoResult& result);
// Exits with 3 if anything stays. Otherwise the last line is `if_complete`.
CommandResult undo_result(const UndoResult& result, const std::string& if_complete);

}  // namespace peermem
