#pragma once

// What `fix` has changed. Each step is on disk before its change begins, and undoing a change that
// never began does no harm, so a run may be killed at any moment.

#include "machine/pci/pci.hpp"
#include "os/deadline.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"

namespace peermem {

enum class StepKind { file, build, load, acs };
constexpr auto names_of(StepKind /*tag*/) {
    return std::array{"file", "build", "load", "acs"};
}

struct SavedFile {
    // From the root, without the first slash.
    std::string path;
    // In hexadecimal. Absent if there was no such file.
    std::optional<std::string> content;
};

struct UndoStep {
    StepKind kind = StepKind::file;
    // The file, the kernel, the module or the bridge.
    std::string subject;
    // A register and a loaded module last only until the next boot.
    std::string boot_id{};
    uint16_t acs_control = 0;
    std::vector<SavedFile> files{};
};

// Holds a lock while it exists. Throws Error.
class UndoRecord {
public:
    UndoRecord(const fs::path& root, const Deadline& deadline);

    // Oldest first. Takes no lock.
    static std::vector<UndoStep> read(const fs::path& root);

    [[nodiscard]] const std::vector<UndoStep>& steps() const { return steps_; }
    void push(UndoStep step);
    void pop();

private:
    void store() const;

    fs::path root_;
    Fd lock_;
    std::vector<UndoStep> steps_;
};

}  // namespace peermem
