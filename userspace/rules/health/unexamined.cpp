#include "rules/health/unexamined.hpp"

#include <algorithm>

#include "rules/health/comparable_rails.hpp"

namespace peermem {

std::vector<std::string> unexamined(const Snapshot& snapshot) {
    if (!snapshot.host) {
        return {"Xids and adapter health",
                "port counters",
                "PCIe errors",
                "firmware",
                "P_Keys",
                "UCX, NVSHMEM and Gloo",
                "IBGDA and GDRCopy",
                "OFED's build",
                "Kexec HandOver",
                "/dev/shm and open files"};
    }
    std::vector<std::string> parts;
    if (!snapshot.device_events) {
        parts.emplace_back("Xids and adapter health");
    }
    const auto groups = comparable_rails(snapshot, {});
    const RailPorts rails = selected_rails(groups);
    const auto lacks_counters = [](const RailPort* rail) {
        return rail->is_up() && (!rail->details->counters || rail->details->counters->empty());
    };
    if (std::ranges::any_of(rails, lacks_counters)) {
        parts.emplace_back("port counters");
    }
    const auto lacks_aer = [](const RailPort* rail) { return !rail->route.empty() && !rail->route.back()->errors; };
    if (std::ranges::any_of(rails, lacks_aer) && !snapshot.device_events) {
        parts.emplace_back("PCIe errors");
    }
    return parts;
}

}  // namespace peermem
