#pragma once

#include "rules/run.hpp"

namespace peermem {

// Lists the GPUs, rails, transfers and rates of each machine of the run, and what became of each.
Examination examine(const Snapshot& snapshot, const Run& run);

}  // namespace peermem
