// Collectives that time out, and the ranks that the others waited for.

#include <fmt/core.h>

#include <set>

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using Ranks = std::vector<uint32_t>;

bool concerns_a_subgroup(const JobRun& run) {
    return run.has(LogEvent::subgroup_timed_out) || std::ranges::any_of(run.timed_out, [](const auto& report) {
               return report.first != report.second.group_rank;
           });
}

// Maps the ranks of a sub-communicator to global ranks. Empty unless NCCL's log shows exactly one sub-communicator in
// which global rank `rank` is `group_rank`.
std::map<uint32_t, uint32_t> group_of(const JobRun& run, uint32_t rank, uint32_t group_rank) {
    const auto process = run.process_of(rank);
    std::map<Process, uint32_t> rank_by_process;
    std::set<std::pair<uint32_t, std::string>> candidates;
    for (const auto& [comm_rank, owner] : run.comm_ranks) {
        const Process its{comm_rank.host, owner.pid};
        if (comm_rank.size == run.size()) {
            rank_by_process[its] = comm_rank.rank;
        } else if (its == process && comm_rank.rank == group_rank && comm_rank.size > 1 &&
                   !owner.communicator.empty()) {
            candidates.emplace(comm_rank.size, owner.communicator);
        }
    }
    std::map<uint32_t, uint32_t> members;
    for (const auto& [comm_rank, owner] : run.comm_ranks) {
        const auto known = rank_by_process.find({comm_rank.host, owner.pid});
        if (candidates.size() == 1 && candidates.contains({comm_rank.size, owner.communicator}) &&
            known != rank_by_process.end()) {
            members[comm_rank.rank] = known->second;
        }
    }
    return members;
}

// Without NCCL's log, a group of consecutive ranks is recognised by a constant offset between global and group ranks.
std::map<uint32_t, uint32_t> consecutive_group(const JobRun& run) {
    const auto& [last, report] = *run.timed_out.rbegin();
    const auto fits = [offset = last - report.group_rank](const auto& it) {
        return it.first - it.second.group_rank == offset;
    };
    std::map<uint32_t, uint32_t> members;
    if (run.timed_out.size() > 1 && report.group_rank <= last && report.group_rank < 2 * run.timed_out.size() &&
        std::ranges::all_of(run.timed_out, fits)) {
        for (uint32_t group_rank = 0; group_rank <= report.group_rank; ++group_rank) {
            members[group_rank] = last - report.group_rank + group_rank;
        }
    }
    return members;
}

std::map<uint32_t, uint32_t> waiting_group(const JobRun& run) {
    const auto& [rank, report] = *run.timed_out.begin();
    const auto members = group_of(run, rank, report.group_rank);
    return members.empty() ? consecutive_group(run) : members;
}

// PyTorch lists ranks relative to the group that timed out. Converts them to global ranks.
Ranks ranks_named_in(const JobRun& run, const LogMatch& line) {
    const bool in_subgroup = !run.timed_out.empty() && concerns_a_subgroup(run);
    const auto members = in_subgroup ? waiting_group(run) : std::map<uint32_t, uint32_t>();
    Ranks ranks;
    for (const auto word : split(line.name, ',')) {
        const auto rank = parse_number<uint32_t>(trim(word));
        if (rank && (!in_subgroup || members.contains(*rank))) {
            ranks.push_back(in_subgroup ? members.at(*rank) : *rank);
        }
    }
    return ranks;
}

// Returns the ranks that did not time out or, if all did, those that were in an earlier collective.
Ranks absent_ranks(const JobRun& run) {
    Ranks absent;
    if (concerns_a_subgroup(run)) {
        for (const auto& [group_rank, rank] : waiting_group(run)) {
            if (!run.timed_out.contains(rank)) {
                absent.push_back(rank);
            }
        }
        return absent;
    }
    const uint32_t last = run.timed_out.rbegin()->first;
    if (run.size() > JobRun::max_ranks || last >= JobRun::max_ranks) {
        return {};
    }
    for (uint32_t rank = 0; rank < std::max(run.size(), last + 1); ++rank) {
        if (!run.timed_out.contains(rank)) {
            absent.push_back(rank);
        }
    }
    // A paste often has only a few ranks' lines, or one node's.
    const auto is_in_the_log = [&](uint32_t rank) { return run.process_of(rank).has_value(); };
    if (!absent.empty()) {
        return absent.size() < run.timed_out.size() || std::ranges::all_of(absent, is_in_the_log) ? absent : Ranks();
    }
    std::map<double, Ranks> by_sequence;
    for (const auto& [rank, report] : run.timed_out) {
        by_sequence[report.sequence].push_back(rank);
    }
    by_sequence.erase(0);
    return by_sequence.size() > 1 ? by_sequence.begin()->second : absent;
}

// Reports ranks that disagree on a collective. Sizes are compared only where all ranks must pass the same size.
void compare_operations(LogAnalysis& analysis) {
    const auto kind_of = [](const LogMatch& line) {
        const bool has_one_size =
            contains_any(line.name, {"ALLREDUCE", "BROADCAST", "_BASE,"}) && !contains(line.name, "ALLTOALL");
        return line.name.substr(0, has_one_size ? line.name.size() : line.name.find(','));
    };
    const auto is_collective = [](const LogMatch& line) {
        return line.number > 0 && !line.name.empty() && !contains_any(line.name, {"SEND", "RECV", "=COALESCED"});
    };
    const auto lines = analysis.all(LogEvent::timed_out);
    for (const auto& line : lines) {
        const auto other = std::ranges::find_if(lines, [&](const LogMatch& it) {
            return is_collective(line) && is_collective(it) && it.number == line.number && kind_of(it) != kind_of(line);
        });
        if (other != lines.end()) {
            analysis.add({Id::collective_mismatch, "NCCL"}, {&line, &*other});
            return;
        }
    }
}

Finding timeout_without_a_rank(const LogAnalysis& analysis) {
    const JobRun& run = analysis.run();
    Finding finding =
        Finding(Id::collective_timeout, "NCCL")
            .with_summary("A collective timed out.")
            .with_note(fmt::format("Likely causes, in order: a rank whose output is not in this log; {}; the fabric.",
                                   analysis.has(LogEvent::gdr_in_use) ? "a blocked GPUDirect path"
                                                                      : "ranks that call different collectives"))
            .with_remedies({remedy::explain_all_ranks(), remedy::test_the_cluster()});
    if (run.size() > JobRun::max_ranks || run.timed_out.size() >= JobRun::max_ranks) {
        finding.with_evidence(fmt::format("the job has more ranks than the limit of {}", JobRun::max_ranks));
    } else if (!run.timed_out.empty() && concerns_a_subgroup(run)) {
        const auto& [rank, report] = *run.timed_out.begin();
        finding.with_evidence(
            fmt::format("rank {} waited in a subgroup, of which it is rank {}", rank, report.group_rank));
    }
    return finding;
}

}  // namespace

void check_timeouts(LogAnalysis& analysis) {
    const JobRun& run = analysis.run();
    const auto* line = analysis.first(LogEvent::timed_out);
    const auto* named = analysis.first(LogEvent::absent_rank);
    // PyTorch attributes its debug dump to a timeout, whatever the real failure was.
    const bool is_only_a_dump = line != nullptr && contains(line->text, "dump signal") &&
                                analysis.has(LogEvent::peer_gone) &&
                                precedes(*analysis.first(LogEvent::peer_gone), *line);
    if ((line == nullptr || is_only_a_dump) && named == nullptr) {
        return;
    }
    if (!concerns_a_subgroup(run)) {
        compare_operations(analysis);
    }
    Ranks absent = named != nullptr ? ranks_named_in(run, *named) : Ranks();
    absent = absent.empty() && !run.timed_out.empty() ? absent_ranks(run) : absent;
    if (absent.empty()) {
        analysis.add(timeout_without_a_rank(analysis), {line, named});
        return;
    }
    const auto numbers = mapped(absent, [](uint32_t rank) { return std::to_string(rank); });
    Finding finding(Id::collective_timeout, "rank " + some_of(numbers));
    for (const uint32_t rank : std::span(absent).first(std::min<size_t>(absent.size(), 3))) {
        name_host_of(analysis, finding, rank);
    }
    analysis.add(finding, {line, named});
}

}  // namespace peermem
