#pragma once

// What `fix` has changed. Each step is on disk before its change begins, and undoing a change that
// never began does no harm, so a run may be killed at any moment.

#include <functional>
#include <map>

#include "machine/net/ip_address.hpp"
#include "machine/pci/pci.hpp"
#include "os/deadline.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"

namespace peermem {

enum class StepKind { file, build, load, acs, link };
constexpr auto names_of(StepKind /*tag*/) {
    return std::array{"file", "build", "load", "acs", "link"};
}

struct SavedFile {
    // From the root, without the first slash.
    std::string path;
    // In hexadecimal. Absent if there was no such file.
    std::optional<std::string> content;
};

// An interface as it was before `fix HOST`.
struct SavedPort {
    std::string interface;
    bool was_up = false;
    std::string mtu{};
    std::map<std::string, std::string> sysctls{};
    // The one that it is given. Absent if it is only brought up.
    std::optional<IpAddress> address{};
    bool uses_network_manager = false;
};

struct AddedText {
    std::string path;
    std::string text;
    bool is_new_file = false;
};

struct LinkChange {
    std::vector<SavedPort> ports;
    std::vector<AddedText> additions;
    // Until then, whoever finds it takes it back.
    bool is_confirmed = false;
    // The other end has the same.
    std::string id{};
    // It is what an undo has left, so the other end may have dropped its own by now.
    bool is_remainder = false;
};

struct UndoStep {
    StepKind kind = StepKind::file;
    // The file, the kernel, the module, the bridge, or the host at the other end of the link.
    std::string subject;
    // A register and a loaded module last only until the next boot.
    std::string boot_id{};
    uint16_t acs_control = 0;
    std::vector<SavedFile> files{};
    std::optional<LinkChange> link{};

    [[nodiscard]] bool is_unconfirmed_link() const { return link && !link->is_confirmed; }
};

struct UndoResult {
    std::vector<std::string> done{};
    // What stays, each with its reason.
    std::vector<std::string> left{};
};

struct StepUndone {
    UndoResult result;
    // The part of the step that a later undo can still take back.
    std::optional<UndoStep> remainder{};
};

// Holds a lock while it exists. Throws Error, and is unchanged if it cannot be stored.
class UndoRecord {
public:
    UndoRecord(const fs::path& root, const Deadline& deadline);

    // Oldest first. Takes no lock.
    static std::vector<UndoStep> read(const fs::path& root);

    [[nodiscard]] const std::vector<UndoStep>& steps() const { return steps_; }
    void push(UndoStep step);
    void pop();

    using Filter = std::function<bool(const UndoStep&)>;
    void set_confirmed_where(const Filter& filter, bool is_confirmed);
    // Newest first. Each step is replaced by its remainder. A step whose `undo` throws is kept whole, and the rest go
    // on.
    UndoResult undo_where(const Filter& filter, const std::function<StepUndone(const UndoStep&)>& undo);

private:
    void store(const std::vector<UndoStep>& steps) const;
    void commit(std::vector<UndoStep> steps);

    fs::path root_;
    Fd lock_;
    std::vector<UndoStep> steps_;
};

}  // namespace peermem
