#include "machine/modules/sync_record.hpp"

#include "machine/snapshot_fields.hpp"

namespace peermem {
namespace {

constexpr int sync_record_version = 1;

}  // namespace

fs::path sync_records_directory(const fs::path& root) {
    return root / "var/lib/peermem/kernels";
}

std::optional<SyncRecord> read_sync_record(const fs::path& root, const std::string& kernel) {
    try {
        const json::Value file = json::parse(try_read(sync_records_directory(root) / kernel).value_or(""));
        SyncRecord record;
        json::read(file, record);
        return json::get<int>(file, "version") == sync_record_version ? std::optional(record) : std::nullopt;
    } catch (const Malformed&) {
        return std::nullopt;
    }
}

std::string sync_record_text(const SyncRecord& record) {
    json::Value file = json::write(record);
    file["version"] = sync_record_version;
    return json::dump(file, 2);
}

}  // namespace peermem
