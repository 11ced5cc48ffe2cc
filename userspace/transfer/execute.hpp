#pragma once

#include "transfer/plan.hpp"
#include "transfer/runner.hpp"

namespace peermem {

// Runs the plan of a transfer: all controls at once, then each batch of the proofs whose control passed.
// Two machines with no GPUDirect path in common each use their own. After a failure between two machines it finds
// out which of them is at fault.
void execute(Execution& run, const WorkerSide& local, const WorkerSide* remote, const Deadline& deadline,
             const ProgressSink& progress = {});

}  // namespace peermem
