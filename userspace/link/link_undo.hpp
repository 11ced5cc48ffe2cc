#pragma once

// Undoes the changes of `fix HOST` on this machine. A part that fails is reported, and the rest goes on.

#include "install/undo_record.hpp"

namespace peermem {

// This is safe to call if the change never began, or has been partly undone.
StepUndone undo_link(const UndoStep& step);
UndoResult undo_links(UndoRecord& record, const UndoRecord::Filter& filter);
UndoResult roll_back_unconfirmed(UndoRecord& record);

// What `undo_link` will do.
std::string describe_undoing_link(const UndoStep& step);

}  // namespace peermem
