#pragma once

#include <atomic>

#include "protocol/worker_link.hpp"

namespace peermem {

// Runs this machine's ranks, each in a process of its own, and gives them up when they hang.
class RankSupervisor {
public:
    // Each of these returns when all ranks have got through, or soon after one has failed or `abandoned` is set.
    // No rank is started unless there is memory for all of them.
    RankStates start(const StartRanks& request, const std::atomic<bool>& abandoned);
    RankStates run(const RunRanks& request, const std::atomic<bool>& abandoned);
    // Returns when their GPU memory is free again.
    void end();

private:
    struct Process {
        WorkerLink link;
        RankState state;

        // Returns whether the rank has made progress.
        bool update();
        void give_up(bool has_stalled);
        [[nodiscard]] RankState report(size_t max_log_bytes) const;
    };

    RankStates await(RankStage goal, const std::atomic<bool>& abandoned);

    std::vector<Process> processes_;
    std::chrono::seconds stall_limit_{};
};

}  // namespace peermem
