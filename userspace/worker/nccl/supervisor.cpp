#include "worker/nccl/supervisor.hpp"

#include <fmt/core.h>

#include <utility>

#include "os/resources.hpp"
#include "os/text.hpp"
#include "protocol/ranks.hpp"
#include "worker/cuda/gpu_queries.hpp"
#include "worker/failure.hpp"
#include "worker/nccl/rank.hpp"

namespace peermem {
namespace {

constexpr uint64_t buffers_per_rank = 2;
// For a rank's context and NCCL itself. On an H100 they take 1 GiB and 580 MiB.
constexpr uint64_t gpu_overhead = uint64_t{1536} << 20;
constexpr uint64_t host_overhead = uint64_t{640} << 20;

std::string shortage_text(size_t ranks, uint64_t needed, const std::string& memory, uint64_t available) {
    return fmt::format("{} would take {} of {}, and {} is available", count_text(ranks, "rank"), size_text(needed),
                       memory, size_text(available));
}

// What is lacking for all of this machine's ranks together, or nothing if they fit. The ranks start side by side, so
// each would find room for itself, and the memory that runs out could be another program's.
std::optional<std::string> memory_shortage(const StartRanks& request) {
    const uint64_t on_gpu = buffers_per_rank * request.options.bytes + gpu_overhead;
    std::map<PciAddress, size_t> ranks_by_gpu;
    for (const auto& spec : request.ranks) {
        ++ranks_by_gpu[spec.gpu];
    }
    uint64_t shared = 0;
    for (const auto& [gpu, ranks] : ranks_by_gpu) {
        try {
            if (shares_system_memory(gpu)) {
                shared += ranks * on_gpu;
            } else if (const uint64_t free = free_gpu_memory(gpu); ranks * on_gpu > free) {
                return shortage_text(ranks, ranks * on_gpu, "the memory of GPU " + gpu.text(), free);
            }
        } catch (const Failure&) {
            // A rank cannot allocate on a GPU that CUDA cannot open, and reports why.
            continue;
        }
    }
    const uint64_t on_host = shared + request.ranks.size() * host_overhead;
    if (const auto available = available_memory(); available && on_host > *available) {
        return shortage_text(request.ranks.size(), on_host,
                             shared > 0 ? "system memory, which the GPU shares" : "system memory", *available) +
               " to this process";
    }
    return std::nullopt;
}

using namespace std::chrono_literals;

// After a failure, for the other ranks to report theirs, or to show by two heartbeats that they are alive.
constexpr auto grace = 3s;
constexpr auto log_interval = 250ms;
constexpr size_t max_read_log_bytes = size_t{256} << 20;
// The limit for all ranks together, which fits a reply even if every byte has to be escaped.
constexpr size_t max_sent_log_bytes = max_reply_bytes / 8;

std::string start_and_end_of(const std::string& log, size_t limit) {
    if (log.size() <= limit) {
        return log;
    }
    const std::string end = log.substr(log.size() - limit / 2);
    return log.substr(0, log.rfind('\n', limit / 2) + 1).substr(0, limit / 2) + end.substr(end.find('\n') + 1);
}

}  // namespace

bool RankSupervisor::Process::update() {
    bool has_progressed = false;
    while (state.fault == RankFault::none) {
        auto answer = link.take();
        if (!answer) {
            break;
        }
        has_progressed = true;
        if (auto* reply = std::get_if<RankStates>(std::get_if<Reply>(&*answer))) {
            state = std::move(reply->ranks.at(0));
        } else {
            const auto& loss = std::get<WorkerLink::Loss>(*answer);
            state.fault = loss.cause == WorkerLink::Loss::Cause::hung ? RankFault::silent : RankFault::died;
            state.detail = loss.detail;
        }
    }
    return has_progressed;
}

bool RankSupervisor::Process::has_connected_more() {
    constexpr size_t tail_bytes = size_t{16} << 10;
    const std::string tail = link.output(tail_bytes);
    const auto line = nccl_log::last_connection(tail);
    return !line.empty() && std::exchange(last_connection, line) != line;
}

void RankSupervisor::Process::give_up(bool has_stalled) {
    state.call = link.current_call();
    if (link.is_stopped()) {
        state.fault = RankFault::silent;
        state.detail = "the rank has been stopped by a signal";
    } else {
        state.fault = has_stalled ? RankFault::stalled : RankFault::cut_short;
    }
}

RankState RankSupervisor::Process::report(size_t max_log_bytes) const {
    RankState whole = state;
    const std::string log = link.output(max_read_log_bytes);
    // A route that is read from part of a log could hide a fallback.
    whole.route = log.size() < max_read_log_bytes ? read_nccl_route(log) : NcclRoute();
    whole.log = start_and_end_of(log, max_log_bytes);
    return whole;
}

std::chrono::seconds RankSupervisor::time_left_for_retries() const {
    std::chrono::seconds longest = stall_limit_;
    for (const auto& process : processes_) {
        longest = std::max(longest, outlasts_retries_ ? time_to_outlast_retries(process.report(0).route) : 0s);
    }
    return longest - stall_limit_;
}

// Returns whether any rank has made progress.
bool RankSupervisor::update_ranks(RankStage goal, Deadline& next_look_at_logs) {
    const bool looks_at_logs = next_look_at_logs.expired();
    if (looks_at_logs) {
        next_look_at_logs = Deadline(log_interval);
    }
    bool has_progressed = false;
    for (auto& process : processes_) {
        if (!process.state.has_reached(goal) && (process.update() || (looks_at_logs && process.has_connected_more()))) {
            has_progressed = true;
        }
    }
    return has_progressed;
}

RankStates RankSupervisor::await(RankStage goal, const std::atomic<bool>& abandoned) {
    Watchdog running(stall_limit_);
    Watchdog setting_up(2 * stall_limit_);
    std::optional<Watchdog> retrying;
    std::optional<Deadline> last_chance;
    Deadline next_look_at_logs(log_interval);
    std::vector<Process*> busy;
    bool has_stalled = false;
    while (!has_stalled && !(last_chance && last_chance->expired())) {
        busy.clear();
        std::vector<WorkerLink*> links;
        bool has_failure = abandoned;
        bool is_setting_up = false;
        if (update_ranks(goal, next_look_at_logs)) {
            retrying.reset();
            running.note_progress();
            setting_up.note_progress();
        }
        for (auto& process : processes_) {
            if (process.state.fault != RankFault::none) {
                has_failure = true;
            } else if (process.state.stage < goal) {
                busy.push_back(&process);
                links.push_back(&process.link);
                is_setting_up = is_setting_up || process.state.stage < RankStage::running;
            }
        }
        if (busy.empty()) {
            break;
        }
        if (has_failure && !last_chance) {
            last_chance = Deadline(grace);
        }
        // Both watchdogs are polled every time, because a watchdog treats a gap between polls as a suspension.
        const bool is_late = running.expired();
        if ((setting_up.expired() || (is_late && !is_setting_up)) && !retrying) {
            retrying.emplace(time_left_for_retries());
        }
        has_stalled = retrying && retrying->expired();
        WorkerLink::await_any(links, Deadline(grace));
    }
    for (auto* process : busy) {
        process->give_up(has_stalled);
    }
    RankStates states;
    for (const auto& process : processes_) {
        states.ranks.push_back(process.report(max_sent_log_bytes / processes_.size()));
    }
    return states;
}

RankStates RankSupervisor::start(const StartRanks& request, const std::atomic<bool>& abandoned) {
    end();
    if (const auto shortage = memory_shortage(request)) {
        RankStates refused;
        for (const auto& spec : request.ranks) {
            refused.ranks.push_back({.rank = spec.rank, .fault = RankFault::no_memory, .detail = *shortage});
        }
        return refused;
    }
    stall_limit_ = std::chrono::seconds(request.options.stall_seconds);
    outlasts_retries_ = request.options.outlasts_retries;
    for (const auto& spec : request.ranks) {
        StartRanks own = request;
        own.ranks = {spec};
        processes_.push_back({WorkerLink({own_executable(), rank_argument}, WorkerLink::Kind::rank), {spec.rank}});
        processes_.back().link.send(own);
    }
    return await(RankStage::ready, abandoned);
}

RankStates RankSupervisor::run(const RunRanks& request, const std::atomic<bool>& abandoned) {
    for (auto& process : processes_) {
        process.link.send(request);
    }
    return await(RankStage::finished, abandoned);
}

void RankSupervisor::end() {
    for (auto& process : processes_) {
        process.link.kill();
    }
    const Deadline deadline(10s);
    for (auto& process : processes_) {
        process.link.stop(deadline);
    }
    processes_.clear();
}

}  // namespace peermem
