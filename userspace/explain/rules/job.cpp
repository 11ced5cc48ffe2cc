// Ranks that time out, crash or go away.

#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"
#include "rules/machine/host_diff.hpp"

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
            by_sequence[line.numbers[0]].push_back(std::to_string(*line.rank));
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
        analysis.log().with(LogEvent::timed_out, verdict->numbers[0]) != nullptr) {
        return;
    }
    const auto rank =
        crash != nullptr && crash->rank ? crash->rank : (traceback != nullptr ? traceback->rank : std::nullopt);
    const std::string subject = rank
                                    ? fmt::format("rank {}", *rank)
                                    : (verdict != nullptr ? fmt::format("rank {:.0f}", verdict->numbers[0]) : "a rank");
    analysis.add(
        {Id::rank_crashed,
         Severity::error,
         subject,
         timeout != nullptr ? "this rank died, and the others waited for it; the network is not at fault"
                            : "this rank died; what the others report after that only follows from it",
         {},
         {{Actor::user, "read that rank's own output; after SIGKILL, ask its machine for the out-of-memory killer",
           "sudo dmesg | grep -iE 'killed process|xid'"}}},
        {crash, traceback, verdict});
}

void read_timeout(LogAnalysis& analysis) {
    const auto* line = analysis.first(LogEvent::timed_out);
    if (line == nullptr) {
        return;
    }
    const auto absent = absent_ranks(analysis);
    if (!absent.empty()) {
        analysis.add(
            {Id::collective_timeout,
             Severity::error,
             "rank " + some_of(absent),
             "the ranks that report the timeout were only waiting; as far as this log shows, this one never joined",
             {},
             {{Actor::user, "read that rank's output; while it hangs, see where it is", "py-spy dump --pid PID"}}},
            {line});
        return;
    }
    analysis.add({Id::collective_timeout,
                  Severity::error,
                  "NCCL",
                  analysis.has(LogEvent::gdr_in_use)
                      ? "a collective never finished. Suspect in this order: a rank whose output is "
                        "not here, a blocked GPUDirect path, the fabric"
                      : "a collective never finished. Suspect in this order: a rank whose output is "
                        "not here, ranks that call different collectives, the fabric",
                  {},
                  {{Actor::user, "give the logs of all ranks; this rules the fabric in or out",
                    "mpirun --map-by ppr:1:node peermem-check cluster"}}},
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
        analysis.add({Id::peer_unreachable,
                      Severity::error,
                      "another rank",
                      "another rank ended or never started; the reason is in its output, not in this rank's",
                      {},
                      {{Actor::user, "give the logs of all ranks", "peermem-check explain LOG..."}}},
                     {analysis.first(LogEvent::peer_gone), refused});
    }
    if (!has_error(analysis.findings()) && stops_after_gpudirect_set_up(analysis.log())) {
        analysis.add({Id::p2p_path_blocked,
                      Severity::info,
                      "GPUDirect",
                      "the log stops after GPUDirect channels were set up, and shows no error. If the job hung there, "
                      "suspect ACS "
                      "redirects between GPU and adapter, then a translating IOMMU",
                      {},
                      {{Actor::administrator, "this reads the bridges and tries the path", "sudo peermem-check"},
                       {Actor::user, "if the job runs with this, it is that path", "export NCCL_NET_GDR_LEVEL=0"}}},
                     {analysis.first(LogEvent::gdr_in_use)});
    }
}

}  // namespace peermem
