// Runs that stop or fail without a known message. These rules ensure that such a run is never reported as healthy.

#include "explain/rules/log_analysis.hpp"

namespace peermem {

bool stops_during_setup(const JobRun& run) {
    return run.has(LogEvent::nccl) && run.ends_with_nccl && !run.has(LogEvent::finished) &&
           !run.has(LogEvent::bus_rate) && !run.has(LogEvent::progress);
}

void check_hang(LogAnalysis& analysis) {
    const auto* hang_report = analysis.first(LogEvent::hang_reported);
    if (analysis.has_error() || analysis.has_found(Id::p2p_path_blocked) || analysis.run().succeeded()) {
        return;
    }
    const auto certainty = hang_report != nullptr ? Circumstance::unconfirmed : Circumstance::undetermined;
    const bool has_stopped =
        stops_during_setup(analysis.run()) && (hang_report != nullptr || !analysis.run().shows_failure());
    if (has_stopped && analysis.has(LogEvent::gdr_in_use)) {
        analysis.add(
            Finding(Id::p2p_path_blocked, "GPUDirect")
                .with_summary("The log ends, without an error, just after NCCL set up GPUDirect. If the job hung "
                              "there, suspect ACS between GPU and adapter, and then IOMMU translation.")
                .with_remedies({remedy::run_the_check(), remedy::disable_gpudirect_meanwhile()})
                .given(certainty),
            {analysis.first(LogEvent::gdr_in_use), hang_report});
    } else if (has_stopped && hang_report != nullptr && analysis.has(LogEvent::peer_channel) &&
               analysis.is_on_one_node()) {
        analysis.add(
            Finding(Id::p2p_path_blocked, "P2P")
                .with_summary("The job hangs just after NCCL connected the GPUs of one node directly. Suspect "
                              "ACS between them, and then IOMMU translation; the network is not involved.")
                .with_remedies(
                    {{Actor::administrator, "Look for ACS on the bridges", "sudo peermem-check topo"},
                     {Actor::user, "As a workaround, make NCCL copy through host memory", "export NCCL_P2P_DISABLE=1"}})
                .given(certainty),
            {analysis.first(LogEvent::peer_channel), hang_report});
    } else if (hang_report != nullptr && analysis.has(LogEvent::nccl) && !analysis.run().shows_failure()) {
        analysis.add(Finding(Id::log_unexplained, "log")
                         .with_summary("The input mentions a hang, but no known message explains it."),
                     {hang_report});
    }
}

void report_unexplained(LogAnalysis& analysis) {
    using enum LogEvent;
    const auto* message = analysis.first_of({warning, failure});
    const auto* ending = analysis.first_of({traceback, exited, terminated, killed, killed_by_scheduler});
    if (analysis.has_error() || analysis.has_found(Id::log_unexplained)) {
        return;
    }
    const auto* result = analysis.first(bus_rate);
    if (message != nullptr || ending != nullptr) {
        const bool continued = result != nullptr && ending == nullptr && precedes(*message, *result);
        analysis.add(
            Finding(Id::log_unexplained, "log").given(Circumstance::undetermined, continued),
            {message, analysis.first(failure), message == nullptr ? analysis.first(error_word) : nullptr, ending});
    } else {
        analysis.add_if_seen(
            Finding(Id::log_unexplained, "log")
                .with_summary("A line of the log may report a failure, but no known message explains it.")
                .given(Circumstance::undetermined),
            analysis.first(error_word));
    }
}

}  // namespace peermem
