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
        // The last line of its log that reported a connection.
        std::string last_connection{};

        // Returns whether the rank has made progress.
        bool update();
        // One call can take minutes to connect hundreds of ranks, and only the log shows that it advances.
        bool has_connected_more();
        void give_up(bool has_stalled);
        [[nodiscard]] RankState report(size_t max_log_bytes) const;
    };

    bool update_ranks(RankStage goal, Deadline& next_look_at_logs);
    RankStates await(RankStage goal, const std::atomic<bool>& abandoned);
    // How much longer to wait, so that NCCL can exhaust its retries and log which peer does not answer.
    [[nodiscard]] std::chrono::seconds time_left_for_retries() const;

    std::vector<Process> processes_;
    std::chrono::seconds stall_limit_{};
    bool outlasts_retries_ = false;
};

}  // namespace peermem
