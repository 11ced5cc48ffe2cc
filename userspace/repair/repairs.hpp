#pragma once

#include "findings/finding.hpp"
#include "install/undo_record.hpp"

namespace peermem {

// Makes the changes of `fix`, and takes them back. Everything here throws Error.
class Repairer {
public:
    // Building and loading act on this machine, whatever the root.
    Repairer(const fs::path& root, const Deadline& deadline);

    // Returns why the build failed, if it did.
    Findings rebuild(const std::string& kernel);
    void lift_memlock();
    void clear_acs(const PciAddress& bridge);
    // The check does the loading, since it also proves the path and unloads if that fails.
    void expect_load();
    void nothing_was_loaded() { record_.pop(); }

    // Undoing would write a register.
    [[nodiscard]] bool has_live_acs_step() const;
    // Newest first. A step that fails is reported in the result.
    UndoResult undo();

private:
    StepUndone undo(const UndoStep& step);
    [[nodiscard]] SavedFile save(const fs::path& path) const;
    void restore(const SavedFile& file) const;

    fs::path root_;
    Deadline deadline_;
    std::string boot_id_;
    UndoRecord record_;
};

// What undoing the step will do.
std::string describe_undoing(const UndoStep& step);

}  // namespace peermem
