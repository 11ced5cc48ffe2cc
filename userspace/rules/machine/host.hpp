#pragma once

#include "rules/options.hpp"

namespace peermem {

// The limit on locked memory, what the kernel's log tells, and the job's allocator.
Findings check_host(const Snapshot& snapshot);

// The limit that applies to this process, if it is too low even for a check.
std::optional<uint64_t> memlock_limit_below_a_check(const Privileges& privileges);
// The same, if it is too low for a job or a measurement.
std::optional<uint64_t> memlock_limit_for_jobs(const Privileges& privileges);
Finding memlock_too_low(const Snapshot& snapshot, uint64_t limit, Severity severity);
Finding duplicate_symbol(const std::string& subject, std::vector<std::string> evidence);

}  // namespace peermem
