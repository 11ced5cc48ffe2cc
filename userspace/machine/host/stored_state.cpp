#include "machine/host/stored_state.hpp"

#include <algorithm>
#include <ctime>

#include "machine/snapshot_fields.hpp"
#include "os/files.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr unsigned format_version = 1;
constexpr size_t max_record_bytes = size_t{4} << 20;

// Far more than a machine has pairs and paths.
constexpr size_t max_failures = 1024;
constexpr size_t max_detail_length = 500;

void store_record(const fs::path& root, const ProofUpdate& update) {
    const fs::path file = proof_record_file(root);
    const Fd lock = take_lock(file.parent_path() / "proofs.lock", "check", Deadline(std::chrono::seconds(5)));
    ProofRecord record = read_proof_record(root);
    auto& failures = record.failures;
    std::erase_if(failures, [&](const FailedProof& failure) { return update.settles(failure.subject); });
    for (const auto& [subject, cause, detail, unset] : update.failed) {
        if (failures.size() < max_failures) {
            failures.push_back(
                {subject, cause, detail.substr(0, max_detail_length), static_cast<uint64_t>(time(nullptr))});
        }
    }
    if (!failures.empty()) {
        replace_file(file, json::dump({{"version", format_version}, {"failures", json::write(failures)}}, 2));
    } else if (record.problem.empty()) {
        remove_file(file);
    }
}

void store_hold(const fs::path& root, bool on_hold) {
    const fs::path file = hold_file(root);
    // Where that directory is missing, our module has never been built.
    if (on_hold && path_exists(file.parent_path())) {
        replace_file(file, "{\"version\": 1}\n");
    } else if (!on_hold) {
        remove_file(file);
    }
}

}  // namespace

fs::path hold_file(const fs::path& root) {
    return root / "var/lib/peermem/hold";
}

Settings read_settings(const fs::path& root) {
    const std::string text = read_value(root / "etc/peermem.conf");
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    Settings settings;
    for (const auto whole : split(std::string_view(text).substr(text.starts_with(byte_order_mark) ? 3 : 0), '\n')) {
        std::string line(whole.substr(0, whole.find('#')));
        std::erase_if(line, [](char character) { return contains(" \t\r\"'", {&character, 1}); });
        if (line == "prefer=ours" || line == "prefer=vendor") {
            settings.prefer_ours = line == "prefer=ours";
        } else if (!line.empty() && settings.problem.empty()) {
            constexpr size_t quoted = 60;
            settings.problem = "/etc/peermem.conf has the line '" + std::string(trim(whole).substr(0, quoted)) + "'";
        }
    }
    settings.on_hold = path_exists(hold_file(root));
    return settings;
}

bool ProofUpdate::settles(const ProofSubject& subject) const {
    return contains(passed, subject) ||
           std::ranges::any_of(failed, [&](const auto& failure) { return failure.subject == subject; });
}

fs::path proof_record_file(const fs::path& root) {
    return root / "var/lib/peermem/failed-proofs";
}

ProofRecord read_proof_record(const fs::path& root) {
    if (!path_exists(proof_record_file(root))) {
        return {};
    }
    try {
        const auto record = json::parse(read_file(proof_record_file(root), max_record_bytes));
        if (json::get<unsigned>(record, "version") != format_version) {
            throw Malformed("it was written by a newer peermem-check");
        }
        return {json::get<std::vector<FailedProof>>(record, "failures"), ""};
    } catch (const std::runtime_error& error) {
        return {{}, error.what()};
    }
}

std::string store_proofs(const fs::path& root, const ProofUpdate& update) {
    const PublicFiles readable;
    try {
        if (!update.passed.empty() || !update.failed.empty()) {
            store_record(root, update);
        }
        if (update.hold) {
            store_hold(root, *update.hold);
        }
        return {};
    } catch (const std::runtime_error& error) {
        // A full disk must not keep the check from unloading the module or from reporting.
        return error.what();
    }
}

}  // namespace peermem
