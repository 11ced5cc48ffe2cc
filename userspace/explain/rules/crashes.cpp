// Ranks that die, and whether that is the cause of a failure or its effect.

#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "findings/catalogue.hpp"
#include "findings/diagnosis.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

bool comes_after_any(const LogAnalysis& analysis, const LogMatch& line, std::initializer_list<LogEvent> events) {
    return std::ranges::any_of(
        events, [&](LogEvent event) { return analysis.has(event) && precedes(*analysis.first(event), line); });
}

bool comes_after_a_symptom(const LogAnalysis& analysis, const LogMatch& line) {
    using enum LogEvent;
    return comes_after_any(analysis, line, {timed_out, peer_gone, rendezvous_failed, connect_failed, gloo_unconnected});
}

// A launcher names a process by its id and by its rank on the node.
std::optional<uint32_t> rank_of(const LogAnalysis& analysis, const LogMatch& line) {
    if (line.origin.rank || line.number == 0) {
        return line.origin.rank ? line.origin.rank : line.origin.group_rank;
    }
    if (const auto* summary = analysis.with(LogEvent::failed_rank, line.number)) {
        return summary->origin.rank;
    }
    const JobRun& run = analysis.run();
    for (const auto& [comm_rank, owner] : run.comm_ranks) {
        if (comm_rank.size == run.size() && owner.pid == line.number) {
            return comm_rank.rank;
        }
    }
    return std::nullopt;
}

// Launchers kill ranks that have timed out, so errors from those ranks are only consequences.
bool had_timed_out(const LogAnalysis& analysis, const LogMatch& line) {
    const auto rank = rank_of(analysis, line) ? rank_of(analysis, line) : parse_number<uint32_t>(line.name);
    return rank ? analysis.run().timed_out.contains(*rank) : comes_after_any(analysis, line, {LogEvent::timed_out});
}

void add_crash(LogAnalysis& analysis, const LogMatch& line, const std::string& summary,
               std::vector<Remedy> remedies = {}) {
    const auto* verdict = analysis.first_of({LogEvent::killed, LogEvent::exited});
    const bool names_a_rank = rank_of(analysis, line) || parse_number<uint32_t>(line.name);
    const LogMatch& naming = names_a_rank || verdict == nullptr ? line : *verdict;
    const auto rank = rank_of(analysis, naming);
    std::string subject = rank ? fmt::format("rank {}", *rank) : "a rank";
    if (const auto local = parse_number<uint32_t>(naming.name); local && !rank) {
        subject = fmt::format("{} {}", analysis.largest(LogEvent::nodes) > 1 ? "local rank" : "rank", *local);
    }
    std::string host = line.origin.host;
    for (const auto event : {LogEvent::killed, LogEvent::exited}) {
        const auto* named = analysis.find(event, [](const LogMatch& it) { return !it.origin.host.empty(); });
        host = host.empty() && named != nullptr ? named->origin.host : host;
    }
    Finding finding = Finding(Id::rank_crashed, subject).with_summary(summary);
    if (analysis.has(LogEvent::timed_out) || analysis.has(LogEvent::peer_gone)) {
        finding.with_note("The errors of the other ranks are consequences, and the network is not at fault.");
    }
    if (!remedies.empty()) {
        finding.with_remedies(std::move(remedies));
    }
    if (rank) {
        name_host_of(analysis, finding, *rank, host);
    } else if (!host.empty()) {
        finding.hosts = {analysis.host_name(host)};
        finding.with_evidence("it ran on " + finding.hosts[0]);
    }
    analysis.add(finding, {&line, &naming});
}

void add_scheduler_kill(LogAnalysis& analysis, const LogMatch& line) {
    if (contains_any(line.name, {"NODE FAILURE", "Node failure"})) {
        add_crash(analysis, line, "A node failed, and the scheduler terminated the job.",
                  {{Actor::administrator, "Find out why the node failed", "sinfo -R"}});
    } else {
        add_crash(analysis, line, "The scheduler terminated the job, at its time limit or by preemption.",
                  {{Actor::user,
                    "If the job was still making progress, request more time or save checkpoints; if not, find where "
                    "it hung"}});
    }
}

// libfabric's failures share one finding, which describes a failed registration in preference to a failed transfer.
bool is_lost_packets(const LogAnalysis& analysis, const Finding& finding) {
    return finding.id == Id::roce_unreachable ||
           (finding.id == Id::efa_failed && analysis.has(LogEvent::ofi_transfer_failed) &&
            !analysis.has(LogEvent::ofi_registration_failed));
}

}  // namespace

void check_crashes(LogAnalysis& analysis) {
    const auto is_own = [&](const LogMatch& line) { return !had_timed_out(analysis, line); };
    const auto is_first = [&](const LogMatch& line) { return !comes_after_a_symptom(analysis, line); };
    const auto* exception = analysis.find(LogEvent::exception, [&](const LogMatch& line) {
        // PyTorch announces a worker's exception before it prints the original.
        if (analysis.has_cause() && contains(line.text, "Error: Caught ")) {
            return false;
        }
        return is_first(line) ||
               (line.origin.rank && is_own(line) && !comes_after_any(analysis, line, {LogEvent::timed_out}));
    });
    const auto* killed = analysis.find(LogEvent::killed, is_own);
    const auto* scheduled = analysis.find(LogEvent::killed_by_scheduler, [&](const LogMatch& line) {
        return is_first(line) || contains_any(line.name, {"FAILURE", "failure"});
    });
    const auto* terminated = analysis.find(LogEvent::terminated, [&](const LogMatch& line) {
        using enum LogEvent;
        return is_first(line) && !comes_after_any(analysis, line, {warning, failure, exited});
    });
    if (const auto* line = analysis.first(LogEvent::killed_for_memory)) {
        add_crash(analysis, *line, "A rank was killed, because its node or its container ran out of host memory.",
                  {{Actor::user, "Request more memory, or use less, for example with fewer data loader workers"}});
    } else if (exception != nullptr && (killed == nullptr || !precedes(*killed, *exception))) {
        add_crash(analysis, *exception, "A rank raised an exception.",
                  {{Actor::user, "Correct the error that the rank's traceback shows"}});
    } else if (scheduled != nullptr) {
        add_scheduler_kill(analysis, *scheduled);
    } else if (killed != nullptr) {
        add_crash(analysis, *killed, "A rank crashed, was killed or exited early.");
    } else if (terminated != nullptr && !analysis.has_cause()) {
        add_crash(
            analysis, *terminated, "The job was terminated by a signal or by its scheduler.",
            {{Actor::user, "Find out who sent the signal: the scheduler, a user, or a terminal that was closed"}});
    }
}

void check_exits(LogAnalysis& analysis) {
    // An unexplained error message is more informative than the exit that follows it.
    const auto* line = analysis.first(LogEvent::exited);
    if (line != nullptr && !analysis.has_error() && !analysis.has(LogEvent::warning) &&
        !analysis.has(LogEvent::failure)) {
        add_crash(analysis, *line, "A rank aborted or exited with an error, and this log does not say why.");
    }
}

// Only the order in the log tells whether a crash is a cause or an effect. Programs often crash while they clean up
// after an error, and the death of a peer looks like a dead link.
void link_crashes_to_causes(LogAnalysis& analysis) {
    Findings& findings = analysis.findings();
    order_by_cause(findings);
    constexpr std::array crash_ids{Id::rank_crashed, Id::gpu_out_of_memory, Id::cuda_failed};
    for (const auto& crash : findings) {
        if (!crash.is_error() || !contains(crash_ids, crash.id)) {
            continue;
        }
        for (const auto& other : findings) {
            const bool is_other_cause = other.is_error() && !other.follows && &other != &crash &&
                                        !catalogue_entry(other.id).follows_any_error &&
                                        other.scopes[0].covers(crash.scopes[0]);
            if (is_other_cause && is_lost_packets(analysis, other) && may_precede(crash, other)) {
                attach_to_cause(findings, crash, other);
            } else if (is_other_cause && crash.id != Id::gpu_out_of_memory && may_precede(other, crash)) {
                attach_to_cause(findings, other, crash);
            }
        }
    }
}

}  // namespace peermem
