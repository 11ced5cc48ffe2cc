#include "os/resources.hpp"

#include <sys/resource.h>

#include "os/files.hpp"
#include "os/text.hpp"

namespace peermem {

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
    return kibibytes ? std::optional(*kibibytes << 10) : std::nullopt;
}

uint64_t out_of_memory_kills() {
    return parse_number<uint64_t>(read_field("/proc/vmstat", "oom_kill ")).value_or(0);
}

}  // namespace peermem
