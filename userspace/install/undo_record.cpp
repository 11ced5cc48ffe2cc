#include "install/undo_record.hpp"

#include "os/lock.hpp"
#include "transfer/endpoint_fields.hpp"

namespace peermem {

void fields(auto& field, SavedFile& it) {
    field("path", it.path);
    field("content", it.content);
}

void fields(auto& field, SavedPort& it) {
    field("interface", it.interface);
    field("was_up", it.was_up);
    field("mtu", it.mtu);
    field("sysctls", it.sysctls);
    field("address", it.address);
    field("uses_network_manager", it.uses_network_manager);
}

void fields(auto& field, AddedText& it) {
    field("path", it.path);
    field("text", it.text);
    field("is_new_file", it.is_new_file);
}

void fields(auto& field, LinkChange& it) {
    field("ports", it.ports);
    field("additions", it.additions);
    field("is_confirmed", it.is_confirmed);
    field("id", it.id);
}

void fields(auto& field, UndoStep& it) {
    field("kind", it.kind);
    field("subject", it.subject);
    field("boot_id", it.boot_id);
    field("acs_control", it.acs_control);
    field("files", it.files);
    field.optional("link", it.link);
    require(field, (it.kind == StepKind::link) == it.link.has_value(), "complete");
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

void UndoRecord::set_confirmed_where(const Filter& filter, bool is_confirmed) {
    for (auto& step : steps_) {
        if (step.link && filter(step)) {
            step.link->is_confirmed = is_confirmed;
        }
    }
    store();
}

std::vector<std::string> UndoRecord::undo_where(const Filter& filter,
                                                const std::function<std::string(const UndoStep&)>& undo) {
    std::vector<std::string> lines;
    for (auto step = steps_.end(); step != steps_.begin();) {
        if (filter(*--step)) {
            lines.push_back(undo(*step));
            step = steps_.erase(step);
            store();
        }
    }
    return lines;
}

void UndoRecord::store() const {
    if (steps_.empty()) {
        remove_file(record_file(root_));
    } else {
        replace_file(record_file(root_), json::dump({{"version", format_version}, {"steps", json::write(steps_)}}, 2));
    }
}

}  // namespace peermem
