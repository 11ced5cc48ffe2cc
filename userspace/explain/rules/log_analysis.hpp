#pragma once

#include "explain/listings/listings.hpp"
#include "explain/log_summary.hpp"
#include "explain/messages/messages.hpp"
#include "os/ranges.hpp"

namespace peermem {

// The state that the log rules share: the matches, and the findings so far. The machines are analysed first. Each run
// is then analysed separately, taking the machines' findings into account.
class LogAnalysis {
public:
    using Quotes = std::initializer_list<const LogMatch*>;

    LogAnalysis(const LogSummary& log, const Listings& listings)
        : log_(log), listings_(listings), findings_(listings.findings()) {}

    // Ends the analysis of the machines, or of the previous run.
    void begin_run(size_t index);
    Findings finish();

    [[nodiscard]] const LogSummary& log() const { return log_; }
    [[nodiscard]] const Listings& listings() const { return listings_; }
    [[nodiscard]] const JobRun& run() const { return log_.runs.at(run_.value()); }
    [[nodiscard]] std::span<const LogMatch> all(LogEvent event) const;
    [[nodiscard]] bool has(LogEvent event) const { return !all(event).empty(); }
    // These functions return null if there is no such match.
    [[nodiscard]] const LogMatch* first(LogEvent event) const { return has(event) ? all(event).data() : nullptr; }
    [[nodiscard]] const LogMatch* first_of(std::initializer_list<LogEvent> events) const;
    template <class Predicate>
    [[nodiscard]] const LogMatch* find(LogEvent event, Predicate holds) const {
        const auto lines = all(event);
        return find_first(lines, holds);
    }
    [[nodiscard]] const LogMatch* with(LogEvent event, double number) const;
    [[nodiscard]] const LogMatch* with_smallest(LogEvent event) const;
    [[nodiscard]] const LogMatch* with_largest(LogEvent event) const;
    // Zero if the event was not seen.
    [[nodiscard]] double largest(LogEvent event) const { return has(event) ? with_largest(event)->number : 0; }

    // Based on program output, or else on the user's own description.
    [[nodiscard]] bool is_gb10() const;
    // The line where NCCL chooses an interface that no other machine can reach, or null.
    [[nodiscard]] const LogMatch* local_bootstrap() const;
    [[nodiscard]] bool is_on_one_node() const;
    // The host that has this address or name, as a report may show it.
    [[nodiscard]] std::string host_name(const std::string& address_or_name);

    // These functions cover the findings of this run and of the machines. A cause is an error that is not a symptom.
    [[nodiscard]] bool has_found(Id id) const;
    [[nodiscard]] bool has_cause() const;
    [[nodiscard]] bool has_error() const;
    // The findings of this run only.
    [[nodiscard]] Findings& findings() { return findings_; }

    // Null quotes are skipped. If the finding already exists, only its evidence is extended.
    Finding& add(Finding finding, Quotes quotes);
    // Nothing is added if `line` is null.
    void add_if_seen(const Finding& finding, const LogMatch* line);
    void add_messages(Weight weight);
    // Turns the earliest suspect finding into an error.
    void escalate_first_suspect();
    void add_suspect(Finding finding, Quotes quotes);

private:
    const LogSummary& log_;
    const Listings& listings_;
    std::optional<size_t> run_;
    Findings findings_;
    Findings machine_findings_;
    Findings earlier_findings_;
    std::vector<Finding::Name> suspects_;
    std::vector<std::string> numbered_hosts_;
};

// Whether `one` was quoted from earlier in the same file, or from another file, where the order is unknown.
bool may_precede(const Finding& one, const Finding& other);

// Rules for the machines. Each adds its findings to the analysis.
void check_build_events(LogAnalysis& analysis);
void check_module_events(LogAnalysis& analysis);
void check_device_events(LogAnalysis& analysis);
void check_interface_events(LogAnalysis& analysis);
void check_lspci_fragments(LogAnalysis& analysis);
void check_link_rates(LogAnalysis& analysis);

// Rules for a run.
void check_gpudirect_choice(LogAnalysis& analysis);
void check_network_choice(LogAnalysis& analysis);
void check_memory_events(LogAnalysis& analysis);
void check_rdma_events(LogAnalysis& analysis);
void check_collective_rates(LogAnalysis& analysis);
void check_crashes(LogAnalysis& analysis);
void check_connections(LogAnalysis& analysis);
void compare_with_good_runs(LogAnalysis& analysis);
void check_timeouts(LogAnalysis& analysis);
void check_known_bugs(LogAnalysis& analysis);
void check_lost_peers(LogAnalysis& analysis);
void check_exits(LogAnalysis& analysis);
void check_hang(LogAnalysis& analysis);
void report_unexplained(LogAnalysis& analysis);
void link_crashes_to_causes(LogAnalysis& analysis);

Finding path_blocked(const char* symptom);
const LogMatch* gpu_without_gpudirect(const LogAnalysis& analysis);
Finding gpudirect_unsupported(const LogAnalysis& analysis);
// Whether the log ends during NCCL's setup, without an error or a result.
bool stops_during_setup(const JobRun& run);
// Adds the host of a global rank to the finding, if the log shows it.
void name_host_of(LogAnalysis& analysis, Finding& finding, uint32_t rank, const std::string& known_host = "");

// Whether the logs have anything from which "no error" could be concluded.
bool shows_a_machine_or_a_job(const LogSummary& log);
// The result includes the findings of the listings.
Findings analyse_logs(const LogSummary& log, const Listings& listings);

}  // namespace peermem
