#include "commands/steps/undo_result.hpp"

namespace peermem {

std::vector<Change> as_changes(const UndoResult& result) {
    std::vector<Change> changes;
    changes.reserve(result.done.size() + result.left.size());
    for (const auto& line : result.done) {
        changes.push_back({line, true});
    }
    for (const auto& line : result.left) {
        changes.push_back({line, false});
    }
    return changes;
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
