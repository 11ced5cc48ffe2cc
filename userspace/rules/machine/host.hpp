#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The limit that applies to this process, if it is too low even for a check.
std::optional<uint64_t> memlock_limit_below_a_check(const Privileges& privileges);
// The same, if it is too low for a job or a measurement.
std::optional<uint64_t> memlock_limit_for_jobs(const Privileges& privileges);
Finding memlock_too_low(const Snapshot& snapshot, uint64_t limit);
std::optional<Finding> kexec_handover(const Snapshot& snapshot);

}  // namespace peermem
