#include "explain/rules/table.hpp"

#include <algorithm>
#include <utility>

#include "explain/rules/log_analysis.hpp"
#include "findings/catalogue.hpp"
#include "findings/causes.hpp"
#include "os/ranges.hpp"

namespace peermem {
namespace {

const Finding* find(const Findings& findings, Id id) {
    const auto found = std::ranges::find_if(findings, [&](const Finding& it) { return it.id == id && !it.is_info(); });
    return found == findings.end() ? nullptr : &*found;
}

// Only the order in the log tells whether a crash is a cause or an effect. Programs often crash while they clean up
// after an error, and the death of a peer looks like a dead link.
void place_the_crash(const LogSummary& log, Findings& findings) {
    order_by_cause(findings);
    const Finding* crashed = find(findings, Id::rank_crashed);
    if (crashed == nullptr) {
        return;
    }
    const auto* crash = log.first(LogEvent::crash);
    const auto* completion = log.first(LogEvent::completion);
    const bool link_failed_first = crash != nullptr && completion != nullptr &&
                                   completion->position.file == crash->position.file &&
                                   !comes_before(*crash, *completion);
    if (const Finding* unreachable = find(findings, Id::roce_unreachable);
        unreachable != nullptr && !link_failed_first) {
        attach_to_cause(findings, *crashed, *unreachable);
    }
    for (const auto& other : findings) {
        if (other.is_error() && !other.follows && !catalogue_entry(other.id).follows_any_error) {
            attach_to_cause(findings, other, *crashed);
        }
    }
}

void check_messages(LogAnalysis& analysis) {
    for (size_t i = 0; i < log_messages().size(); ++i) {
        const LogMessage& message = log_messages()[i];
        if (!message.unless || !analysis.has(*message.unless)) {
            analysis.add_if_seen(message.finding, analysis.log().summaries[slot_of_message(i)].first());
        }
    }
}

void report_unexplained(LogAnalysis& analysis) {
    const LogSummary& log = analysis.log();
    const bool warned =
        log.of(LogEvent::warning).count > log.of(LogEvent::benign_event).count && !log.has(LogEvent::bus_rate);
    if ((warned || log.has(LogEvent::failure)) && !has_error(analysis.findings())) {
        analysis.add({Id::log_unexplained, "log"},
                     {warned ? log.first(LogEvent::warning) : nullptr, log.first(LogEvent::failure)});
    }
}

}  // namespace

void LogAnalysis::add(Finding finding, Quotes quotes) {
    std::vector<std::string> evidence;
    for (const auto* quote : quotes) {
        if (quote != nullptr) {
            add_once(evidence, log_.quote(*quote));
        }
    }
    finding.evidence.insert(finding.evidence.begin(), evidence.begin(), evidence.end());
    // Each harmless line has its own reason, and for the others the PCI tree's finding is a different one.
    constexpr std::array never_merged{Id::harmless_line, Id::no_gpu, Id::no_rdma_device, Id::gpu_nic_distant};
    const auto same = std::ranges::find(findings_, finding.id, &Finding::id);
    if (same != findings_.end() && !contains(never_merged, finding.id)) {
        absorb(*same, finding);
    } else {
        findings_.push_back(std::move(finding));
    }
}

void LogAnalysis::add_if_seen(const Finding& finding, const LogMatch* line) {
    if (line != nullptr) {
        add(finding, {line});
    }
}

bool is_recognised(const LogSummary& log) {
    // These occur in all kinds of text.
    constexpr std::array weak{LogEvent::lspci, LogEvent::traceback,         LogEvent::ranks,
                              LogEvent::nodes, LogEvent::memlock_unlimited, LogEvent::expandable};
    for (size_t i = 0; i < log.summaries.size(); ++i) {
        if (log.summaries[i].count > 0 && !contains(weak, static_cast<LogEvent>(i))) {
            return true;
        }
    }
    return false;
}

Findings analyse_logs(const LogSummary& log, Findings from_lspci, bool has_lspci) {
    // A log does not say which device a message concerns, so any fault in the PCI tree can explain it.
    for (auto& finding : from_lspci) {
        finding.about_all_hosts();
    }
    LogAnalysis analysis(log, std::move(from_lspci));
    check_messages(analysis);
    check_module_events(analysis);
    check_memory_events(analysis);
    check_fabric_events(analysis);
    if (!has_lspci) {
        check_lspci_fragments(analysis);
    }
    check_rate_events(analysis);
    check_job_events(analysis);
    report_unexplained(analysis);
    place_the_crash(log, analysis.findings());
    return std::move(analysis.findings());
}

}  // namespace peermem
