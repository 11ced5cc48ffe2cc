#include "os/resources.hpp"

#include <sys/resource.h>

#include <array>

#include "os/files.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

struct MemoryController {
    // The controller's field in /proc/self/cgroup, with the colons around it.
    std::string_view name;
    const char* mount;
    const char* limit;
    const char* usage;
    // The lines of memory.stat that count page cache, which the kernel frees before it invokes the OOM killer.
    std::array<const char*, 2> cache;
};

constexpr MemoryController memory_controllers[]{
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}}};

// A container may see its own cgroup at the top of the mount, whatever its name is, so the top is always listed.
std::vector<fs::path> own_cgroup_and_ancestors(const MemoryController& controller) {
    std::vector<fs::path> directories{controller.mount};
    const std::string text = read_value("/proc/self/cgroup");
    for (const auto line : split(text, '\n')) {
        if (const auto rest = line.substr(std::min(line.find(':'), line.size())); rest.starts_with(controller.name)) {
            for (const auto part : split(rest.substr(controller.name.size()), '/')) {
                directories.push_back(directories.back() / part);
            }
        }
    }
    return directories;
}

std::optional<uint64_t> room_below_limit(const MemoryController& controller, const fs::path& cgroup) {
    const auto limit = parse_number<uint64_t>(read_value(cgroup / controller.limit));
    if (!limit) {
        return std::nullopt;
    }
    uint64_t used = parse_number<uint64_t>(read_value(cgroup / controller.usage)).value_or(0);
    for (const char* key : controller.cache) {
        used -= std::min(used, parse_number<uint64_t>(read_field(cgroup / "memory.stat", key)).value_or(0));
    }
    return *limit - std::min(*limit, used);
}

}  // namespace

uint64_t open_files_limit() {
    rlimit limit{};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

void raise_open_files_limit() {
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

std::optional<uint64_t> available_memory() {
    const std::string text = read_field("/proc/meminfo", "MemAvailable:");
    const auto kibibytes = parse_number<uint64_t>(text.substr(0, text.find(' ')));
    auto available = kibibytes ? std::optional(*kibibytes << 10) : std::nullopt;
    for (const auto& controller : memory_controllers) {
        for (const auto& cgroup : own_cgroup_and_ancestors(controller)) {
            if (const auto room = room_below_limit(controller, cgroup)) {
                available = std::min(*room, available.value_or(*room));
            }
        }
    }
    return available;
}

uint64_t out_of_memory_kills() {
    return parse_number<uint64_t>(read_field("/proc/vmstat", "oom_kill ")).value_or(0);
}

}  // namespace peermem
