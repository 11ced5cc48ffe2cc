#pragma once

// The rounds, from every rank's side. Rank 0 schedules them and gathers their results. Any other rank reads only its
// orders and what its partner says, so the requests of a round grow linearly with the nodes.

#include "cluster/diagnosis.hpp"
#include "cluster/exchange.hpp"
#include "transfer/runner.hpp"

namespace peermem {

struct RoundSetting {
    const Member& self;
    Allocation allocation;
    // One operation and size. Each pair runs it both ways, on all rails at once.
    const MeasureOptions& measure;
    const WorkerSide& side;
};

// On rank 0 this fills `run` round by round, so that it holds what was learnt if a rank is lost. Returns those of this
// rank's rails that deliver wrong bytes. Throws Malformed, and what the exchange throws.
std::vector<DeviceRef> run_rounds(ClusterRun& run, const RoundSetting& setting, Exchange& exchange,
                                  const Deadline& deadline);

}  // namespace peermem
