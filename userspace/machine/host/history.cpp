#include "machine/host/history.hpp"

#include "machine/host/stored_state.hpp"
#include "machine/modules/running_kernel.hpp"
#include "machine/snapshot_fields.hpp"
#include "os/ranges.hpp"

namespace peermem {
namespace {

constexpr unsigned history_version = 1;
constexpr size_t max_history_bytes = size_t{8} << 20;
constexpr uint64_t window_seconds = 86400;
constexpr uint64_t resolution_seconds = 600;

// Tells the machines apart that boot from copies of one disk image. Only root can read the UUID, so the file, which
// everyone can read, gets only its start.
std::string machine_tag(const fs::path& root) {
    constexpr size_t length = 8;
    return read_value(root / "sys/class/dmi/id/product_uuid").substr(0, length);
}

bool is_from_a_newer_release(const fs::path& file) {
    try {
        return json::get<unsigned>(json::parse(read_file(file, max_history_bytes)), "version") > history_version;
    } catch (const std::runtime_error&) {
        return false;
    }
}

}  // namespace

CounterSeries extended(CounterSeries series, CounterReading now) {
    const auto is_out_of_order = [](const CounterReading& earlier, const CounterReading& later) {
        return later.uptime_seconds < earlier.uptime_seconds || later.value < earlier.value;
    };
    if (series.empty() || series.back().uptime_seconds > now.uptime_seconds ||
        std::ranges::adjacent_find(series, is_out_of_order) != series.end()) {
        series = {{0, 0}};
    } else if (now.value < series.back().value) {
        // The counter has been cleared since the last reading.
        series = {{series.back().uptime_seconds, 0}};
    }
    // Of a run of equal values only the ends are needed, and of a rising run one reading in ten minutes.
    if (series.size() > 1) {
        const CounterReading& before_last = series[series.size() - 2];
        const bool rises_again =
            now.value > series.back().value && now.uptime_seconds - before_last.uptime_seconds < resolution_seconds;
        if (now.value == before_last.value || (rises_again && series.size() > 2)) {
            series.pop_back();
        }
    }
    series.push_back(now);
    const auto first_recent = std::ranges::find_if(
        series, [&](const CounterReading& it) { return now.uptime_seconds - it.uptime_seconds < window_seconds; });
    series.erase(series.begin(), first_recent == series.begin() ? first_recent : first_recent - 1);
    return series;
}

const PortHistory* find_history(const History& history, const std::optional<PciAddress>& function, uint8_t port) {
    return find_first(history, [&](const PortHistory& it) { return it.function == function && it.port == port; });
}

// In a directory of its own, so that a pod can be allowed to write it and none of the other records.
fs::path history_file(const fs::path& root) {
    return root / "var/lib/peermem/history/ports";
}

History read_history(const fs::path& root) {
    try {
        const auto file = json::parse(read_file(history_file(root), max_history_bytes));
        const std::string tag = machine_tag(root);
        if (json::get<unsigned>(file, "version") != history_version ||
            (!tag.empty() && tag != json::get<std::string>(file, "machine"))) {
            return {};
        }
        auto history = json::get<History>(file, "ports");
        if (json::get<std::string>(file, "boot_id") != read_boot_id(root)) {
            std::ranges::for_each(history, [](PortHistory& port) { port.counters.clear(); });
        }
        return history.size() <= PciTree::max_adapters ? history : History();
    } catch (const std::runtime_error&) {
        return {};
    }
}

void store_history(const fs::path& root, const History& history) {
    const fs::path file = history_file(root);
    if (is_from_a_newer_release(file)) {
        return;
    }
    const PublicFiles readable;
    try {
        replace_file(file, json::dump({{"version", history_version},
                                       {"machine", machine_tag(root)},
                                       {"boot_id", read_boot_id(root)},
                                       {"ports", json::write(history)}},
                                      1));
    } catch (const std::runtime_error&) {
        // A full or read-only disk must not change the result of a check.
    }
}

void forget_history(const fs::path& root) {
    std::error_code ignored;
    fs::remove(history_file(root), ignored);
}

}  // namespace peermem
