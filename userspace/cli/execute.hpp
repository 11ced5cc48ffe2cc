#pragma once

#include "rules/run.hpp"
#include "transfer/lanes.hpp"

namespace peermem {

// Runs the plan of a transfer: all controls at once, then each batch of the proofs whose control passed.
// After a failure between two machines it finds out which of them is at fault.
void execute(Run& run, const Side& near, const Side* far, const Deadline& deadline, const ProgressSink& progress = {});

}  // namespace peermem
