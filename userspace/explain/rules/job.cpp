// Ranks that time out, crash or go away.

#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// The ranks that the others waited for: those that did not time out, or else those at an earlier collective.
std::vector<std::string> absent_ranks(const LogAnalysis& analysis) {
    constexpr double max_ranks = 16384;
    const LogSummary& log = analysis.log();
    const auto ranks = static_cast<uint32_t>(
        std::min(max_ranks, std::max({analysis.largest(LogEvent::ranks), analysis.largest(LogEvent::timed_out) + 1,
                                      analysis.largest(LogEvent::traceback) + 1})));
    std::vector<std::string> absent;
    for (uint32_t rank = 0; rank < ranks && analysis.largest(LogEvent::timed_out) >= 0; ++rank) {
        if (log.with(LogEvent::timed_out, rank) == nullptr) {
            absent.push_back(std::to_string(rank));
        }
    }
    std::map<double, std::vector<std::string>> by_sequence;
    for (const auto& [rank, line] : log.of(LogEvent::sequence).first_by_key) {
        if (line.rank) {
            by_sequence[line.number].push_back(std::to_string(*line.rank));
        }
    }
    return absent.empty() && by_sequence.size() > 1 ? by_sequence.begin()->second : absent;
}

// Ranks that time out print a traceback too, which is no crash.
const LogMatch* traceback_of_an_absent_rank(const LogAnalysis& analysis) {
    for (const auto& [rank, line] : analysis.log().of(LogEvent::traceback).first_by_key) {
        if (line.rank && analysis.largest(LogEvent::timed_out) >= 0 && analysis.has(LogEvent::timed_out) &&
            analysis.log().with(LogEvent::timed_out, rank) == nullptr && !line.text.empty()) {
            return &line;
        }
    }
    return nullptr;
}

void read_crash(LogAnalysis& analysis) {
    const auto* crash = analysis.first(LogEvent::crash);
    const auto* verdict = analysis.first(LogEvent::crashed_rank);
    const auto* traceback = traceback_of_an_absent_rank(analysis);
    if (crash == nullptr && verdict == nullptr && traceback == nullptr) {
        return;
    }
    // The launcher kills the ranks that have timed out.
    const auto* timeout = analysis.first(LogEvent::timed_out);
    if (crash == nullptr && traceback == nullptr &&
        analysis.log().with(LogEvent::timed_out, verdict->number) != nullptr) {
        return;
    }
    const auto rank =
        crash != nullptr && crash->rank ? crash->rank : (traceback != nullptr ? traceback->rank : std::nullopt);
    const std::string subject = rank ? fmt::format("rank {}", *rank)
                                     : (verdict != nullptr ? fmt::format("rank {:.0f}", verdict->number) : "a rank");
    Finding finding(Id::rank_crashed, subject);
    if (timeout != nullptr) {
        finding.with_summary("A rank crashed, and the others timed out waiting for it. The network is not at fault.");
    }
    analysis.add(finding, {crash, traceback, verdict});
}

void read_timeout(LogAnalysis& analysis) {
    const auto* line = analysis.first(LogEvent::timed_out);
    if (line == nullptr) {
        return;
    }
    const auto absent = absent_ranks(analysis);
    if (!absent.empty()) {
        analysis.add({Id::collective_timeout, "rank " + some_of(absent)}, {line});
        return;
    }
    analysis.add(
        Finding(Id::collective_timeout, "NCCL")
            .with_summary("A collective timed out.")
            .with_note(fmt::format("Likely causes, in order: a rank whose output is not in this log; {}; the fabric.",
                                   analysis.has(LogEvent::gdr_in_use) ? "a blocked GPUDirect path"
                                                                      : "ranks that call different collectives"))
            .with_remedies({remedy::explain_all_ranks(), remedy::test_the_cluster()}),
        {line});
}

bool stops_after_gpudirect_set_up(const LogSummary& log) {
    // Room for a test's heading, and for a prompt.
    constexpr uint64_t last_words = 4096;
    const Position last = log.of(LogEvent::nccl).last;
    return log.has(LogEvent::gdr_in_use) && log.has(LogEvent::nccl) && !log.has(LogEvent::finished) &&
           !log.has(LogEvent::bus_rate) && log.files[last.file].size - last.offset < last_words;
}

}  // namespace

void check_job_events(LogAnalysis& analysis) {
    read_crash(analysis);
    read_timeout(analysis);
    const auto* refused = analysis.has_found(Id::socket_ifname_wrong)
                              ? nullptr
                              : analysis.log().with(LogEvent::connect_failed, ECONNREFUSED);
    if (analysis.has(LogEvent::peer_gone) || refused != nullptr) {
        analysis.add(
            Finding(Id::peer_unreachable, "another rank")
                .with_summary(
                    "Another rank ended or never started. The reason is in that rank's output, not in this one's.")
                .with_remedies({remedy::explain_all_ranks()}),
            {analysis.first(LogEvent::peer_gone), refused});
    }
    if (!has_error(analysis.findings()) && stops_after_gpudirect_set_up(analysis.log())) {
        analysis.add(
            Finding(Id::p2p_path_blocked, "GPUDirect")
                .with_summary("The log ends, without an error, just after NCCL set up GPUDirect. If the job hung "
                              "there, suspect ACS between GPU and adapter, and then IOMMU translation.")
                .with_remedies({remedy::run_the_check(), remedy::disable_gpudirect_meanwhile()})
                .given(Circumstance::undetermined),
            {analysis.first(LogEvent::gdr_in_use)});
    }
}

}  // namespace peermem
