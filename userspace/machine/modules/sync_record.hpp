#pragma once

// What `sync` last did for one kernel, and why.

#include <optional>
#include <string>
#include <vector>

#include "os/enum_names.hpp"
#include "os/files.hpp"

namespace peermem {

enum class BuildState { interrupted, built, waiting, failed, unsupported };
constexpr auto names_of(BuildState /*tag*/) {
    return std::array{"interrupted", "built", "waiting", "failed", "unsupported"};
}

struct SyncRecord {
    BuildState state = BuildState::interrupted;
    // A checksum of the relevant files' metadata. While it is unchanged, no file needs to be opened.
    std::string stamp;
    // A checksum of the files that the installed module was built from.
    std::string fingerprint;
    // The providers that the module was built against. This is the only check on a kernel without CRCs.
    std::vector<std::string> provider_ids;
    std::vector<std::string> log;

    bool operator==(const SyncRecord&) const = default;
};

fs::path sync_records_directory(const fs::path& root);
// A missing, damaged or newer record reads as none, which only costs a rebuild.
std::optional<SyncRecord> read_sync_record(const fs::path& root, const std::string& kernel);
std::string sync_record_text(const SyncRecord& record);

}  // namespace peermem
