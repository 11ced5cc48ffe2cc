#include "commands/steps/undo_result.hpp"

namespace peermem {

std::vector<Change> as_changes(const UndoResult& result) {
    const auto done = mapped(result.done, [](const std::string& line) { return Change{line, true}; });
    const auto left = mapped(result.left, [](const std::string& line) { return Change{line, false}; });
    return concatenated({done, left});
}

CommandResult undo_result(const UndoResult& result, const std::string& if_complete) {
    if (result.left.empty()) {
        return {diagnose_findings({}), Statement{if_complete}, as_changes(result)};
    }
    return {diagnose_findings({}, {}, Proved::nothing),
            Statement{"The undo is incomplete. Remove what stays or fix the cause, then run the command again."},
            as_changes(result)};
}

}  // namespace peermem
