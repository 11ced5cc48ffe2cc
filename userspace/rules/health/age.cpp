#include "rules/health/age.hpp"

#include <fmt/core.h>

#include "os/text.hpp"

namespace peermem {

std::string duration_text(uint64_t seconds) {
    constexpr std::pair<uint64_t, const char*> units[]{{86400, "day"}, {3600, "hour"}, {60, "minute"}};
    for (const auto& [length, name] : units) {
        if (seconds >= 2 * length) {
            return count_text(seconds / length, name);
        }
    }
    return count_text(seconds, "second");
}

std::optional<uint64_t> seconds_since(const Snapshot& snapshot, const KernelRecord& record) {
    // The kernel log's clock can be slightly ahead of the uptime.
    const auto uptime = snapshot.uptime_seconds();
    return uptime ? std::optional(*uptime - std::min(*uptime, record.seconds)) : std::nullopt;
}

std::string when(const Snapshot& snapshot, const KernelRecord& record) {
    const auto age = seconds_since(snapshot, record);
    return age ? duration_text(*age) + " ago" : fmt::format("{} s after boot", record.seconds);
}

std::string quote(const Snapshot& snapshot, const DeviceEvent& event) {
    return (event.count > 1 ? fmt::format("{} times, last ", event.count) : "") + when(snapshot, event.last) + ": " +
           event.last.text;
}

}  // namespace peermem
