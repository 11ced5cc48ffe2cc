#pragma once

#include "explain/log_summary.hpp"
#include "explain/messages.hpp"

namespace peermem {

// What the rules for logs share: the matches, and the findings so far.
class LogAnalysis {
public:
    using Quotes = std::initializer_list<const LogMatch*>;

    LogAnalysis(const LogSummary& log, Findings findings) : log_(log), findings_(std::move(findings)) {}

    [[nodiscard]] const LogSummary& log() const { return log_; }
    [[nodiscard]] bool has(LogEvent event) const { return log_.has(event); }
    [[nodiscard]] const LogMatch* first(LogEvent event) const { return log_.first(event); }
    // The largest number that the event was seen with. Zero if it was not seen.
    [[nodiscard]] double largest(LogEvent event) const {
        return has(event) ? log_.of(event).first_by_key.rbegin()->first : 0;
    }
    [[nodiscard]] bool has_found(Id id) const { return has_id(findings_, id); }
    [[nodiscard]] Findings& findings() { return findings_; }

    // Null quotes are left out. A finding that is there already only gets more evidence.
    void add(Finding finding, Quotes quotes);
    // Nothing is added if `line` is null.
    void add_if_seen(const Finding& finding, const LogMatch* line);

private:
    const LogSummary& log_;
    Findings findings_;
};

// Each adds its findings. In this order, since later ones look at what the earlier have found.

void check_module_events(LogAnalysis& analysis);
void check_memory_events(LogAnalysis& analysis);
void check_fabric_events(LogAnalysis& analysis);
// Only for a log that has no whole PCI tree.
void check_lspci_fragments(LogAnalysis& analysis);
void check_rate_events(LogAnalysis& analysis);
void check_job_events(LogAnalysis& analysis);

}  // namespace peermem
