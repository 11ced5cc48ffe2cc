#pragma once

// Runs jobs side by side, each between its two ends.

#include "transfer/worker_endpoints.hpp"
#include "transfer/workload.hpp"

namespace peermem {

struct WorkerSide {
    WorkerLink& link;
    Preferences preferences{};
};

// The step that is running, and the bytes that it has verified so far on all jobs together.
using ProgressSink = std::function<void(const TransferSpec&, const Step&, uint64_t bytes)>;

// Either all jobs have a far end, or none. Each gets at least one result, and stops at the first that is not ok.
std::vector<TransferResult> run_transfers(const std::vector<TransferSpec>& specs, const Workload& workload,
                                          const WorkerSide& local, const WorkerSide* remote, const Deadline& deadline,
                                          const ProgressSink& progress = {});

}  // namespace peermem
