#pragma once

// Runs transfers concurrently: opens both ends of each, connects them, runs every step, and closes them.

#include "transfer/worker_endpoints.hpp"
#include "transfer/workload.hpp"

namespace peermem {

struct WorkerSide {
    WorkerLink& link;
    Preferences preferences{};
};

// The step that is running, and the bytes that it has verified so far on all connections together.
using ProgressSink = std::function<void(const TransferSpec&, const Step&, uint64_t bytes)>;

// Either all specs have a remote end, or none. Each gets at least one result, and stops at the first that is not ok.
std::vector<TransferResult> run_transfers(const std::vector<TransferSpec>& specs, const Workload& workload,
                                          const WorkerSide& local, const WorkerSide* remote, const Deadline& deadline,
                                          const ProgressSink& progress = {});

// One side's endpoints at the end of a phase.
struct SideState {
    // The seed for the next step. Both sides use the leader's.
    Seed seed{};
    std::vector<Outcome> outcomes;
    // Filled in only after the open phase.
    std::vector<std::optional<ConnectionInfo>> infos;
};

// Another process that runs the remote ends with a runner of its own, as a rank of a cluster does.
struct Partner {
    // Exactly one of the two leads. The workload's directions are the leader's.
    bool is_leader = false;
    // Hands over our state, and returns the partner's once it has reached the same point.
    std::function<SideState(const SideState&)> swap;
};

// Partners swap their state after opening, after connecting, and after each step.
inline size_t swap_count(const Workload& workload) {
    return 2 + workload.steps.size();
}

// Both partners get the same results, in one list for each spec. Wrong bytes in one direction do not stop the other
// from being tested. Throws Malformed, and whatever `swap` throws.
std::vector<std::vector<TransferResult>> run_with_partner(const std::vector<TransferSpec>& specs,
                                                          const Workload& workload, const WorkerSide& local,
                                                          const Partner& partner, const Deadline& deadline);

}  // namespace peermem
