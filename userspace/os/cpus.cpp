#include "os/cpus.hpp"

#include "os/text.hpp"

namespace peermem {
namespace {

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
