#pragma once

#include "rules/run.hpp"

namespace peermem {

// Applies every rule, and gives a pass only for what the transfers have proved.
Diagnosis diagnose(const Snapshot& snapshot, const Run& run);

}  // namespace peermem
