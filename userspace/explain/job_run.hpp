#pragma once

// One run of a job, which can be spread over files, and can share a file with other runs.

#include <set>

#include "explain/events.hpp"
#include "explain/log_match.hpp"

namespace peermem {

struct Process {
    std::string host;
    uint32_t pid = 0;

    auto operator<=>(const Process&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

// One rank of an NCCL communicator. Within a run, each belongs to exactly one process.
struct CommRank {
    uint32_t size = 0;
    uint32_t rank = 0;
    std::string host{};
    std::string gpu{};

    auto operator<=>(const CommRank&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

struct RankProcess {
    uint32_t pid = 0;
    // Empty before NCCL 2.17.
    std::string communicator;
};

struct WatchdogReport {
    uint32_t group_rank = 0;
    double sequence = 0;
};

struct JobRun {
    static constexpr size_t max_ranks = 131072;

    MatchTable matches;
    std::map<CommRank, RankProcess> comm_ranks;
    std::set<Process> processes;
    // Keyed by the global rank.
    std::map<uint32_t, WatchdogReport> timed_out;
    // Every file that has NCCL output ends with it, or nearly so.
    bool ends_with_nccl = false;

    [[nodiscard]] std::span<const LogMatch> of(LogEvent event) const { return matches.of(static_cast<size_t>(event)); }
    [[nodiscard]] bool has(LogEvent event) const { return !of(event).empty(); }
    [[nodiscard]] bool shows_failure() const;
    [[nodiscard]] bool succeeded() const;
    // The size of the largest communicator. Zero if NCCL did not log it.
    [[nodiscard]] uint32_t size() const;
    [[nodiscard]] std::optional<Process> process_of(uint32_t rank) const;

    void add_comm_rank(const MatchFields& line);
    void add_timeout(const MatchFields& line);
};

// Appends the section to the file's last run, unless it evidently belongs to a new run.
void add_section(std::vector<JobRun>& runs_of_file, JobRun section);
// Merges each run of a file into the first compatible run, preserving the order of runs.
void add_file(std::vector<JobRun>& runs, std::vector<JobRun> runs_of_file);

}  // namespace peermem
