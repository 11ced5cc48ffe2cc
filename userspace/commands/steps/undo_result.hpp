#pragma once

#include "commands/commands.hpp"
#include "install/undo_record.hpp"

namespace peermem {

std::vector<Change> as_changes(const UndoResult& result);
// Exits with 3 if anything stays. Otherwise the last line is `if_complete`.
CommandResult undo_result(const UndoResult& result, const std::string& if_complete);

}  // namespace peermem
