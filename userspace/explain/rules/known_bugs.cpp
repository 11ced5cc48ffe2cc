// Hangs and crashes that a known bug of the log's NCCL release can explain.

#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "rules/job/nccl_bugs.hpp"

namespace peermem {
namespace {

// Only a stack trace can tie a crash to a bug.
bool crashed_in(const LogAnalysis& analysis, const LogMatch* frame) {
    const auto* killed = analysis.first(LogEvent::killed);
    return frame != nullptr && killed != nullptr && precedes(*killed, *frame) && !analysis.has(LogEvent::exception) &&
           !analysis.has(LogEvent::killed_for_memory);
}

void check_logged_release(LogAnalysis& analysis, const LogMatch& release, bool shows_arm) {
    using enum LogEvent;
    const auto* hang = analysis.first_of({timed_out, absent_rank, hang_reported});
    // For a common bug, a stack trace in the faulty function counts unless the log shows another processor.
    const bool is_arm = shows_arm || (analysis.has(nccl_frame) && !analysis.has(x86));
    for (const auto& bug : nccl_bugs_of(release.name, is_arm)) {
        const auto* frame =
            analysis.find(nccl_frame, [&](const LogMatch& line) { return bug.stops_in(line.from_start()); });
        const bool is_unexplained_hang = (hang != nullptr || frame != nullptr) && !analysis.has_cause();
        const bool is_rare = bug.frequency == NcclBug::Frequency::rare;
        const bool fits_processor = shows_arm || bug.processor == NcclBug::Processor::any || !is_rare;
        if (bug.symptom == NcclBug::Symptom::hang && fits_processor &&
            (is_unexplained_hang || crashed_in(analysis, frame))) {
            analysis.add(
                nccl_bug_finding(bug, release.name, is_arm)
                    .with_note(frame != nullptr ? "A rank stopped in the faulty function, so this is the likely cause."
                                                : "The log does not show whether this job met the bug.")
                    .given(Circumstance::causes_failure, frame != nullptr)
                    .given(Circumstance::undetermined, frame == nullptr && is_rare),
                {&release, frame != nullptr ? frame : hang});
            return;
        }
    }
}

// NCCL prints its release only with NCCL_DEBUG, and only on one rank.
void check_unknown_release(LogAnalysis& analysis, bool shows_arm) {
    const auto* frame = analysis.first(LogEvent::nccl_frame);
    const auto* bug = frame != nullptr ? nccl_bug_in(frame->from_start()) : nullptr;
    if (bug == nullptr || (bug->processor == NcclBug::Processor::arm && !shows_arm)) {
        return;
    }
    Finding finding = nccl_bug_finding(*bug, std::string(bug->first_release), shows_arm);
    finding.subject = "NCCL";
    analysis.add(
        finding.with_summary(fmt::format("A rank stopped in {}, which has a known bug in NCCL before {}. The log "
                                         "does not show which release the job used.",
                                         bug->function, bug->fixed_in)),
        {frame});
}

}  // namespace

void check_known_bugs(LogAnalysis& analysis) {
    if (analysis.run().succeeded()) {
        return;
    }
    const bool shows_arm = analysis.is_gb10() || analysis.has(LogEvent::arm);
    for (const auto& release : analysis.all(LogEvent::nccl_release)) {
        check_logged_release(analysis, release, shows_arm);
    }
    if (!analysis.has(LogEvent::nccl_release)) {
        check_unknown_release(analysis, shows_arm);
    }
}

}  // namespace peermem
