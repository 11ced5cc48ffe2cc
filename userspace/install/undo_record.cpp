#include "install/undo_record.hpp"

#include "os/json_fields.hpp"
#include "os/lock.hpp"

namespace peermem {

void fields(auto& field, SavedFile& it) {
    field("path", it.path);
    field("content", it.content);
}

void fields(auto& field, UndoStep& it) {
    field("kind", it.kind);
    field("subject", it.subject);
    field("boot_id", it.boot_id);
    field("acs_control", it.acs_control);
    field("files", it.files);
}

namespace {

constexpr unsigned format_version = 1;

fs::path record_file(const fs::path& root) {
    return root / "var/lib/peermem/undo";
}

}  // namespace

UndoRecord::UndoRecord(const fs::path& root, const Deadline& deadline)
    : root_(root), lock_(take_lock(root / "var/lib/peermem/fix.lock", "fix", deadline)), steps_(read(root)) {}

std::vector<UndoStep> UndoRecord::read(const fs::path& root) {
    if (!path_exists(record_file(root))) {
        return {};
    }
    try {
        const auto record = json::parse(try_read(record_file(root)).value_or(""));
        if (json::get<unsigned>(record, "version") != format_version) {
            throw Malformed("a later peermem-check wrote it");
        }
        return json::get<std::vector<UndoStep>>(record, "steps");
    } catch (const Malformed& error) {
        throw Error(ExitCode::usage, record_file(root).string() + " cannot be used: " + error.what(),
                    "undo with the version that wrote it, or remove it to keep the changes");
    }
}

void UndoRecord::push(UndoStep step) {
    steps_.push_back(std::move(step));
    store();
}

void UndoRecord::pop() {
    steps_.pop_back();
    store();
}

void UndoRecord::store() const {
    if (steps_.empty()) {
        remove_file(record_file(root_));
    } else {
        replace_file(record_file(root_), json::dump({{"version", format_version}, {"steps", json::write(steps_)}}, 2));
    }
}

}  // namespace peermem
