#pragma once

#include "findings/finding.hpp"
#include "install/undo_record.hpp"

namespace peermem {

// Makes and undoes the changes of `fix`. All methods throw Error.
class Repairer {
public:
    // Building and loading always act on this machine, regardless of `root`.
    Repairer(const fs::path& root, const Deadline& deadline);

    // Returns why the build failed, if it did.
    Findings rebuild(const std::string& kernel);
    void lift_memlock();
    void clear_acs(const PciAddress& bridge);
    // Records the step only. The check loads the module, because it also proves the path and unloads on failure.
    void expect_load();
    void nothing_was_loaded() { record_.pop(); }

    // Whether an undo would write to an ACS register.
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

std::string describe_undoing(const UndoStep& step);

}  // namespace peermem
