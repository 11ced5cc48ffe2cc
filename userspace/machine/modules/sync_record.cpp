#include "machine/modules/sync_record.hpp"

#include <nlohmann/json.hpp>

namespace peermem {
namespace {

constexpr int format_version = 1;

}  // namespace

fs::path sync_records_directory(const fs::path& root) {
    return root / "var/lib/peermem/kernels";
}

std::optional<SyncRecord> read_sync_record(const fs::path& root, const std::string& kernel) {
    try {
        const auto json = nlohmann::json::parse(try_read(sync_records_directory(root) / kernel).value_or(""));
        const auto state = from_name<BuildState>(json.at("state").get<std::string>());
        if (json.at("version") != format_version || !state) {
            return std::nullopt;
        }
        return SyncRecord{*state, json.at("stamp"), json.at("fingerprint"), json.at("provider_ids"), json.at("log")};
    } catch (const nlohmann::json::exception&) {
        return std::nullopt;
    }
}

std::string sync_record_text(const SyncRecord& record) {
    const nlohmann::json json{
        {"version", format_version},         {"state", std::string(name_of(record.state))}, {"stamp", record.stamp},
        {"fingerprint", record.fingerprint}, {"provider_ids", record.provider_ids},         {"log", record.log},
    };
    return json.dump(2, ' ', true, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace peermem
