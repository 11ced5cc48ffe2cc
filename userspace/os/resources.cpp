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

// cgroup v2 has the quota and the period in one file, and v1 in two. "max" and -1 mean that there is no quota.
std::optional<double> quota_of(const fs::path& group) {
    const std::string text = read_value(group / "cpu.max") + " " + read_value(group / "cpu.cfs_quota_us") + " " +
                             read_value(group / "cpu.cfs_period_us");
    const auto words = split(text, ' ');
    const double period = words.size() == 2 ? parse_decimal(words[1]).value_or(0) : 0;
    const auto quota = period > 0 ? parse_decimal(words[0]) : std::nullopt;
    return quota ? std::optional(*quota / period) : std::nullopt;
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

CpuSet CpuSet::allowed_to_this_thread() {
    CpuSet cpus;
    sched_getaffinity(0, sizeof(cpus.set_), &cpus.set_);
    return cpus;
}

CpuSet CpuSet::preferring(std::string_view list) const {
    CpuSet named;
    for (const auto range : split(list, ',')) {
        const size_t dash = range.find('-');
        const auto first = parse_number<size_t>(range.substr(0, dash));
        const auto last = dash == std::string_view::npos ? first : parse_number<size_t>(range.substr(dash + 1));
        for (size_t cpu = first.value_or(CPU_SETSIZE); last && cpu <= *last && cpu < CPU_SETSIZE; ++cpu) {
            if (CPU_ISSET(cpu, &set_)) {
                CPU_SET(cpu, &named.set_);
            }
        }
    }
    return named.count() > 0 ? named : *this;
}

std::optional<double> cpu_quota(const fs::path& root) {
    std::optional<double> least;
    const std::string memberships = read_value(root / "proc/self/cgroup");
    // As in "0::/system.slice/job", or "4:cpu,cpuacct:/job".
    for (const auto line : split(memberships, '\n')) {
        const bool is_unified = line.starts_with("0::");
        if (!is_unified && !contains_any(line, {":cpu,", ",cpu:", ":cpu:"})) {
            continue;
        }
        const fs::path mount = root / (is_unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
        const fs::path own = line.substr(std::min(line.find('/'), line.size()));
        for (fs::path group = own.relative_path();; group = group.parent_path()) {
            if (const auto quota = quota_of(mount / group); quota && (!least || *quota < *least)) {
                least = quota;
            }
            if (group.empty()) {
                break;
            }
        }
    }
    return least;
}

unsigned usable_cpus() {
    const double allowed = CpuSet::allowed_to_this_thread().count();
    return std::max(static_cast<unsigned>(std::min(allowed, cpu_quota("/").value_or(allowed))), 1U);
}

}  // namespace peermem
