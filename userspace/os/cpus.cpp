#include "os/cpus.hpp"

#include "os/text.hpp"

namespace peermem {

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

}  // namespace peermem
