#pragma once

#include "rules/run.hpp"
#include "transfer/runner.hpp"

namespace peermem {

// Runs the plan of a transfer: all controls at once, then each batch of the proofs whose control passed.
// Two machines with no GPUDirect path in common each use their own. After a failure between two machines it finds
// out which of them is at fault.
void execute(Run& run, const Side& near, const Side* far, const Deadline& deadline, const ProgressSink& progress = {});

// Once the counters have been read again. By the time that a failure is examined, a link may be back, or not yet.
void blame_links_that_went_down(Run& run);

}  // namespace peermem
