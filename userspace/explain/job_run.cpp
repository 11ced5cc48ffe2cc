#include "explain/job_run.hpp"

#include <algorithm>

namespace peermem {
namespace {

// Further runs are merged into the last one.
constexpr size_t max_runs = 32;

bool has_any(const JobRun& run, std::initializer_list<LogEvent> events) {
    return std::ranges::any_of(events, [&](LogEvent event) { return run.has(event); });
}

const std::pair<const CommRank, RankProcess>* find_comm_rank(const JobRun& run, uint32_t size, uint32_t rank) {
    const auto found = run.comm_ranks.lower_bound({size, rank});
    return found != run.comm_ranks.end() && found->first.size == size && found->first.rank == rank ? &*found : nullptr;
}

bool has_conflicting_process(const JobRun& run, const JobRun& part) {
    return std::ranges::any_of(part.comm_ranks, [&](const auto& entry) {
        const auto found = run.comm_ranks.find(entry.first);
        return found != run.comm_ranks.end() && found->second.pid != entry.second.pid;
    });
}

bool is_on_other_nodes(const JobRun& run, const JobRun& part) {
    if (run.has(LogEvent::node_rank) && part.has(LogEvent::node_rank)) {
        const double node = part.of(LogEvent::node_rank)[0].number;
        return std::ranges::none_of(run.of(LogEvent::node_rank), [&](const LogMatch& it) { return it.number == node; });
    }
    const auto is_on_same_host = [&](const Process& process) {
        const auto found = run.processes.lower_bound({process.host});
        return found != run.processes.end() && found->host == process.host;
    };
    return !run.processes.empty() && !part.processes.empty() && std::ranges::none_of(part.processes, is_on_same_host);
}

bool is_another_run(const JobRun& run, const JobRun& part) {
    return has_conflicting_process(run, part) || (run.has(LogEvent::bus_rate) && part.has(LogEvent::bus_rate)) ||
           (run.has(LogEvent::launch) && part.has(LogEvent::launch) && !is_on_other_nodes(run, part));
}

// Detects a restart without process ids: a container reuses them, and a requeued job gets different nodes.
bool is_restart(const JobRun& run, const JobRun& part) {
    return has_any(run, {LogEvent::bus_rate, LogEvent::exited, LogEvent::killed, LogEvent::killed_by_scheduler}) &&
           std::ranges::any_of(part.comm_ranks, [&](const auto& entry) {
               return entry.first.size == run.size() &&
                      find_comm_rank(run, entry.first.size, entry.first.rank) != nullptr;
           });
}

bool is_duplicate_job(const JobRun& run, const JobRun& part) {
    const auto first = run.process_of(0);
    const auto other = part.process_of(0);
    return first && other && *first != *other && run.processes.size() > 1 && part.processes.size() > 1;
}

void absorb(JobRun& run, JobRun part) {
    run.matches.absorb(std::move(part.matches));
    run.comm_ranks.merge(part.comm_ranks);
    run.processes.merge(part.processes);
    if (run.timed_out.size() < JobRun::max_ranks) {
        run.timed_out.merge(part.timed_out);
    }
}

}  // namespace

bool JobRun::shows_failure() const {
    using enum LogEvent;
    return has_any(*this, {warning, failure, traceback, exited, terminated, killed, killed_for_memory,
                           killed_by_scheduler, timed_out, peer_gone, completion, registration, route_failed,
                           connect_failed, gloo_unconnected, rendezvous_failed, no_network, absent_rank});
}

bool JobRun::succeeded() const {
    return has_any(*this, {LogEvent::bus_rate, LogEvent::finished}) && !shows_failure();
}

uint32_t JobRun::size() const {
    double largest = 0;
    for (const auto& line : of(LogEvent::ranks)) {
        largest = std::max(largest, line.number);
    }
    return static_cast<uint32_t>(std::min<double>(largest, max_ranks + 1));
}

std::optional<Process> JobRun::process_of(uint32_t rank) const {
    const auto* entry = find_comm_rank(*this, size(), rank);
    return entry != nullptr ? std::optional(Process{entry->first.host, entry->second.pid}) : std::nullopt;
}

void JobRun::add_comm_rank(const MatchFields& line) {
    if (line.origin.rank && line.origin.pid != 0 && line.number <= max_ranks) {
        const CommRank comm_rank{static_cast<uint32_t>(line.number), *line.origin.rank, line.origin.host, line.detail};
        comm_ranks.try_emplace(comm_rank, RankProcess{line.origin.pid, line.name});
        processes.insert({line.origin.host, line.origin.pid});
    }
}

void JobRun::add_timeout(const MatchFields& line) {
    const auto rank = line.origin.rank ? line.origin.rank : line.origin.group_rank;
    if (rank && timed_out.size() < max_ranks) {
        timed_out.try_emplace(*rank, WatchdogReport{line.origin.group_rank.value_or(*rank), line.number});
    }
}

void add_section(std::vector<JobRun>& runs_of_file, JobRun section) {
    if (section.matches.empty()) {
        return;
    }
    const auto is_apart = [&](const JobRun& run) {
        return is_another_run(run, section) || is_restart(run, section) ||
               (section.has(LogEvent::launch) && (run.succeeded() != section.succeeded()) &&
                (run.succeeded() || run.shows_failure()));
    };
    if (runs_of_file.empty() || (runs_of_file.size() < max_runs && is_apart(runs_of_file.back()))) {
        runs_of_file.push_back(std::move(section));
        return;
    }
    runs_of_file.back().ends_with_nccl = section.ends_with_nccl;
    absorb(runs_of_file.back(), std::move(section));
}

void add_file(std::vector<JobRun>& runs, std::vector<JobRun> runs_of_file) {
    size_t next = 0;
    for (auto& part : runs_of_file) {
        while (next < runs.size() && (runs[next].succeeded() != part.succeeded() || is_another_run(runs[next], part) ||
                                      is_duplicate_job(runs[next], part))) {
            ++next;
        }
        if (next == runs.size() && runs.size() < max_runs) {
            runs.push_back(std::move(part));
        } else {
            next = std::min(next, runs.size() - 1);
            JobRun& run = runs[next];
            run.ends_with_nccl =
                (run.ends_with_nccl || !run.has(LogEvent::nccl)) && (part.ends_with_nccl || !part.has(LogEvent::nccl));
            absorb(run, std::move(part));
        }
        ++next;
    }
}

}  // namespace peermem
