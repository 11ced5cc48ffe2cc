#pragma once

#include "explain/listings/listings.hpp"
#include "explain/log_summary.hpp"
#include "explain/messages/messages.hpp"

namespace peermem {

// What the rules for logs share: the matches, and the findings so far. The machines are judged first, and then each
// run by itself, in the light of what the machines have shown.
class LogAnalysis {
public:
    using Quotes = std::initializer_list<const LogMatch*>;

    LogAnalysis(const LogSummary& log, const Listings& listings)
        : log_(log), listings_(listings), findings_(listings.findings()) {}

    // Ends the analysis of the machines, or of the run before.
    void begin_run(size_t index);
    Findings finish();

    [[nodiscard]] const LogSummary& log() const { return log_; }
    [[nodiscard]] const Listings& listings() const { return listings_; }
    [[nodiscard]] const JobRun& run() const { return log_.runs.at(run_.value()); }
    [[nodiscard]] std::span<const LogMatch> all(LogEvent event) const;
    [[nodiscard]] bool has(LogEvent event) const { return !all(event).empty(); }
    // These are null if there is no such match.
    [[nodiscard]] const LogMatch* first(LogEvent event) const { return has(event) ? all(event).data() : nullptr; }
    [[nodiscard]] const LogMatch* first_of(std::initializer_list<LogEvent> events) const;
    [[nodiscard]] const LogMatch* with(LogEvent event, double number) const;
    [[nodiscard]] const LogMatch* with_smallest(LogEvent event) const;
    [[nodiscard]] const LogMatch* with_largest(LogEvent event) const;
    // Zero if the event was not seen.
    [[nodiscard]] double largest(LogEvent event) const { return has(event) ? with_largest(event)->number : 0; }

    // By what a machine printed, or else by what its owner says.
    [[nodiscard]] bool is_gb10() const;
    // The line where NCCL chooses an interface that no other machine can reach, or null.
    [[nodiscard]] const LogMatch* local_bootstrap() const;
    [[nodiscard]] bool is_on_one_node() const;
    // The host that has this address or name, as a report may show it.
    [[nodiscard]] std::string host_name(const std::string& address_or_name);

    // These look at the findings of this run and of the machines. A cause is an error that is no mere symptom.
    [[nodiscard]] bool has_found(Id id) const;
    [[nodiscard]] bool has_cause() const;
    [[nodiscard]] bool has_error() const;
    // Of this run alone.
    [[nodiscard]] Findings& findings() { return findings_; }

    // Null quotes are left out. A finding that is there already only gets more evidence.
    Finding& add(Finding finding, Quotes quotes);
    // Nothing is added if `line` is null.
    void add_if_seen(const Finding& finding, const LogMatch* line);
    void add_messages(Weight weight);
    // Makes the first of the suspects that were added an error.
    void blame_a_suspect();
    void add_suspect(Finding finding, Quotes quotes);

private:
    const LogSummary& log_;
    const Listings& listings_;
    std::optional<size_t> run_;
    Findings findings_;
    Findings of_machines_;
    Findings of_earlier_runs_;
    std::vector<Finding::Name> suspects_;
    std::vector<std::string> numbered_hosts_;
};

// Whether the one was quoted from before the other, or from another file, where the order is not known.
bool may_precede(const Finding& one, const Finding& other);

// Each adds its findings. These are for the machines.
void check_build_events(LogAnalysis& analysis);
void check_module_events(LogAnalysis& analysis);
void check_device_events(LogAnalysis& analysis);
void check_interface_events(LogAnalysis& analysis);
void check_lspci_fragments(LogAnalysis& analysis);
void check_link_rates(LogAnalysis& analysis);

// These are for a run.
void check_gpudirect_choice(LogAnalysis& analysis);
void check_network_choice(LogAnalysis& analysis);
void check_memory_events(LogAnalysis& analysis);
void check_rdma_events(LogAnalysis& analysis);
void check_collective_rates(LogAnalysis& analysis);
void check_crashes(LogAnalysis& analysis);
void check_connections(LogAnalysis& analysis);
void compare_with_good_runs(LogAnalysis& analysis);
void check_timeouts(LogAnalysis& analysis);
void check_lost_peers(LogAnalysis& analysis);
void check_exits(LogAnalysis& analysis);
void check_hang(LogAnalysis& analysis);
void report_unexplained(LogAnalysis& analysis);
void place_the_crash(LogAnalysis& analysis);

// What several rules share.
Finding path_blocked(const char* symptom);
const LogMatch* gpu_without_gpudirect(const LogAnalysis& analysis);
Finding gpudirect_unsupported(const LogAnalysis& analysis);
// It stops at NCCL's set-up, without an error or a result.
bool stops_in_set_up(const JobRun& run);
// Says on which host a rank of the whole job ran, if the log shows it.
void name_host_of(LogAnalysis& analysis, Finding& finding, uint32_t rank, const std::string& known_host = "");

}  // namespace peermem
