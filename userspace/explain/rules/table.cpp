
#include <algorithm>

#include "explain/rules/log_analysis.hpp"

namespace peermem {
namespace {

// Later rules look at what the earlier ones have found.
void analyse_machines(LogAnalysis& analysis) {
    check_build_events(analysis);
    analysis.add_messages(Weight::certain);
    analysis.add_messages(Weight::suspect);
    check_module_events(analysis);
    check_device_events(analysis);
    check_interface_events(analysis);
    check_lspci_fragments(analysis);
    check_link_rates(analysis);
    if (!analysis.has_cause()) {
        analysis.add_messages(Weight::ambiguous);
    }
}

// The rules run from the most certain diagnoses to those that only show that something failed.
void analyse_run(LogAnalysis& analysis) {
    analysis.add_messages(Weight::certain);
    analysis.add_messages(Weight::suspect);
    check_gpudirect_choice(analysis);
    check_network_choice(analysis);
    check_memory_events(analysis);
    check_rdma_events(analysis);
    check_collective_rates(analysis);
    if (!analysis.has_cause()) {
        analysis.add_messages(Weight::ambiguous);
    }
    check_crashes(analysis);
    check_connections(analysis);
    compare_with_good_runs(analysis);
    if (!analysis.has_cause() && analysis.run().shows_failure()) {
        analysis.escalate_first_suspect();
    }
    check_timeouts(analysis);
    check_known_bugs(analysis);
    check_lost_peers(analysis);
    check_exits(analysis);
    check_hang(analysis);
    report_unexplained(analysis);
    link_crashes_to_causes(analysis);
}

SystemKind system_shown_in(const LogSummary& log) {
    SystemKind system{.has_gpu_operator = log.shows(LogEvent::gpu_operator),
                      .has_network_operator = log.shows(LogEvent::network_operator)};
    // If both appear, one probably belongs to a container, and the host's distribution is unknown.
    if (log.shows(LogEvent::rhel) != log.shows(LogEvent::ubuntu)) {
        system.host = log.shows(LogEvent::rhel) ? Distribution::rhel : Distribution::ubuntu;
    }
    if (log.shows(LogEvent::apptainer) || log.shows(LogEvent::pod)) {
        system.container = log.shows(LogEvent::apptainer) ? Container::apptainer : Container::pod;
    } else {
        system.image = system.host;
    }
    return system;
}

}  // namespace

bool shows_a_machine_or_a_job(const LogSummary& log) {
    using enum LogEvent;
    const auto is_in_a_run = [&](LogEvent event) {
        return std::ranges::any_of(log.runs, [&](const JobRun& run) { return run.has(event); });
    };
    const auto is_shown = [&](LogEvent event) { return log.shows(event); };
    return std::ranges::any_of(std::array{nccl, bus_rate, bus_row, finished}, is_in_a_run) ||
           std::ranges::any_of(std::array{tool, gb10, module_listed, port_active, mtu, address, perftest_table,
                                          memlock_limit, bar1_total},
                               is_shown);
}

Findings analyse_logs(const LogSummary& log, const Listings& listings) {
    LogAnalysis analysis(log, listings);
    analyse_machines(analysis);
    for (size_t i = 0; i < log.runs.size(); ++i) {
        analysis.begin_run(i);
        analyse_run(analysis);
    }
    return fit_to_system(system_shown_in(log), analysis.finish());
}

}  // namespace peermem
