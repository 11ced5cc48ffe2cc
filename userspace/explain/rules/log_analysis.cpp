#include "explain/rules/log_analysis.hpp"

#include <fmt/core.h>

#include "explain/signature.hpp"
#include "findings/catalogue.hpp"
#include "findings/diagnosis.hpp"
#include "findings/merge.hpp"
#include "machine/net/network.hpp"
#include "os/ranges.hpp"
#include "protocol/nccl_route.hpp"

namespace peermem {
namespace {

constexpr unsigned offset_bits = 40;
constexpr unsigned position_bits = 60;
constexpr size_t max_quotes = 6;

uint64_t order_of(const Position& position) {
    return (uint64_t{position.file} << offset_bits) + position.offset + 1;
}

bool is_symptom(const Finding& finding) {
    return catalogue_entry(finding.id).follows_any_error;
}

// The first failure is usually the cause of the others. An unexplained failure ranks above a non-fatal warning.
uint64_t precedence_of(const Finding& finding, const Position& position, bool is_of_a_run) {
    enum Class : uint64_t { fault, slowness, unexplained, warning_of_a_run, symptom, harmless_line };
    Class its = finding.is_error() || (!is_of_a_run && !finding.is_info()) ? fault : warning_of_a_run;
    its = finding.id == Id::gb10_nic_tx_capped || finding.id == Id::bandwidth_low ? slowness : its;
    its = finding.id == Id::log_unexplained ? (finding.is_info() ? symptom : unexplained) : its;
    its = is_symptom(finding) ? symptom : its;
    its = finding.id == Id::harmless_line ? harmless_line : its;
    return (its << position_bits) + order_of(position);
}

uint64_t order_in(const Finding& finding) {
    return finding.precedence % (uint64_t{1} << position_bits);
}

// A module that fails to build or load cannot make another rank time out.
std::vector<Id> module_finding_ids() {
    std::vector<Id> ids;
    for (size_t i = 0; i < names_of(Id()).size(); ++i) {
        if (const auto id = static_cast<Id>(i);
            catalogue_entry(id).area == Area::module && id != Id::peermem_deadlock) {
            ids.push_back(id);
        }
    }
    return ids;
}

Finding& merge_quoting_few(Findings& findings, Finding finding, Sameness sameness) {
    const size_t max_lines = std::max(max_quotes, finding.evidence.size());
    Finding& kept = merge(findings, std::move(finding), sameness);
    kept.evidence.resize(std::min(kept.evidence.size(), max_lines));
    return kept;
}

}  // namespace

bool may_precede(const Finding& one, const Finding& other) {
    return order_in(one) >> offset_bits != order_in(other) >> offset_bits || order_in(one) <= order_in(other);
}

void LogAnalysis::begin_run(size_t index) {
    append(run_ ? earlier_findings_ : machine_findings_, std::exchange(findings_, {}));
    suspects_.clear();
    run_ = index;
}

Findings LogAnalysis::finish() {
    Findings all = concatenated({machine_findings_, earlier_findings_, findings_});
    fold_by_cause(all);
    // What several runs have in common is reported once.
    Findings distinct;
    for (auto& finding : all) {
        // A listing's finding names the places that have it at this severity.
        const auto sameness = finding.scopes.empty() ? Sameness::statement_and_severity : Sameness::statement;
        merge_quoting_few(distinct, std::move(finding), sameness);
    }
    return distinct;
}

std::span<const LogMatch> LogAnalysis::all(LogEvent event) const {
    return is_about_machine(event) ? log_.machine.of(static_cast<size_t>(event)) : run().of(event);
}

const LogMatch* LogAnalysis::first_of(std::initializer_list<LogEvent> events) const {
    const auto* event = std::ranges::find_if(events, [&](LogEvent it) { return has(it); });
    return event == events.end() ? nullptr : first(*event);
}

const LogMatch* LogAnalysis::with(LogEvent event, double number) const {
    return find(event, [&](const LogMatch& it) { return it.number == number; });
}

const LogMatch* LogAnalysis::with_smallest(LogEvent event) const {
    return has(event) ? &*std::ranges::min_element(all(event), {}, &LogMatch::number) : nullptr;
}

const LogMatch* LogAnalysis::with_largest(LogEvent event) const {
    return has(event) ? &*std::ranges::max_element(all(event), {}, &LogMatch::number) : nullptr;
}

bool LogAnalysis::is_gb10() const {
    return has(LogEvent::gb10) || listings_.has_gb10() ||
           (has(LogEvent::gb10_claimed) && !has(LogEvent::datacentre_gpu));
}

const LogMatch* LogAnalysis::local_bootstrap() const {
    return find(LogEvent::interface_in_use, [](const LogMatch& line) {
        const auto [name, address] = nccl_log::interface_in(line.from_start());
        return stays_on_this_machine(name) || address.starts_with("169.254.");
    });
}

bool LogAnalysis::is_on_one_node() const {
    const auto& processes = run().processes;
    const bool has_several_hosts = all(LogEvent::test_host).size() > 1 ||
                                   (!processes.empty() && processes.begin()->host != processes.rbegin()->host);
    if (has(LogEvent::socket_channel) || has(LogEvent::gdr_in_use) || largest(LogEvent::nodes) > 1 ||
        has_several_hosts) {
        return false;
    }
    const auto* bootstrap = local_bootstrap();
    // A GB10 has one GPU, so a log that shows only one host must be incomplete.
    return has(LogEvent::nodes) || (has(LogEvent::test_host) && !is_gb10()) || has(LogEvent::peer_channel) ||
           has(LogEvent::local_channel) || (run().size() > 0 && processes.size() >= run().size()) ||
           run().size() == 1 || (bootstrap != nullptr && nccl_log::interface_in(bootstrap->from_start()).name == "lo");
}

std::string LogAnalysis::host_name(const std::string& address_or_name) {
    const auto known = log_.host_by_address.find(address_or_name);
    const std::string& name =
        known != log_.host_by_address.end() && !known->second.empty() ? known->second : address_or_name;
    if (!log_.redacts) {
        return name;
    }
    add_once(numbered_hosts_, name);
    return fmt::format("host{}", std::ranges::find(numbered_hosts_, name) - numbered_hosts_.begin() + 1);
}

bool LogAnalysis::has_found(Id id) const {
    return has_id(findings_, id) || has_id(machine_findings_, id);
}

bool LogAnalysis::has_cause() const {
    const auto is_cause = [](const Finding& it) { return it.is_error() && !is_symptom(it); };
    return std::ranges::any_of(findings_, is_cause) || std::ranges::any_of(machine_findings_, is_cause);
}

bool LogAnalysis::has_error() const {
    return peermem::has_error(findings_) || peermem::has_error(machine_findings_);
}

Finding& LogAnalysis::add(Finding finding, Quotes quotes) {
    std::vector<std::string> evidence;
    for (const auto* quote : quotes) {
        if (quote != nullptr && evidence.empty()) {
            finding.precedence = precedence_of(finding, quote->position, run_.has_value());
            if (finding.is_error() && !is_symptom(finding) && finding.hosts.empty() && !quote->origin.host.empty()) {
                finding.hosts = {host_name(quote->origin.host)};
            }
        }
        if (quote != nullptr) {
            add_once(evidence, log_.quote(*quote));
        }
    }
    finding.evidence.insert(finding.evidence.begin(), evidence.begin(), evidence.end());
    if (run_ && finding.is_about({Scope::Kind::machine})) {
        finding.about(Scope::Kind::logged_run, std::to_string(*run_));
    }
    if (is_symptom(finding)) {
        finding.ruled_out = module_finding_ids();
    }
    return merge_quoting_few(findings_, std::move(finding), Sameness::subject);
}

void LogAnalysis::add_if_seen(const Finding& finding, const LogMatch* line) {
    if (line != nullptr) {
        add(finding, {line});
    }
}

void LogAnalysis::add_suspect(Finding finding, Quotes quotes) {
    suspects_.push_back(add(std::move(finding), quotes).name());
}

void LogAnalysis::add_messages(Weight weight) {
    const MatchTable& matches = run_ ? run().matches : log_.machine;
    for (size_t i = 0; i < log_messages().size(); ++i) {
        const LogMessage& message = log_messages()[i];
        const auto lines = matches.of(slot_of_message(i));
        if (message.weight != weight || lines.empty() || (message.unless && has(*message.unless))) {
            continue;
        }
        if (weight == Weight::suspect) {
            add_suspect(message.finding, {lines.data()});
        } else {
            add(message.finding, {lines.data()});
        }
    }
}

void LogAnalysis::escalate_first_suspect() {
    Finding* earliest = nullptr;
    for (auto& finding : findings_) {
        if (contains(suspects_, finding.name()) && (earliest == nullptr || order_in(finding) < order_in(*earliest))) {
            earliest = &finding;
        }
    }
    if (earliest != nullptr) {
        earliest->given(Circumstance::causes_failure).precedence = order_in(*earliest);
    }
}

void name_host_of(LogAnalysis& analysis, Finding& finding, uint32_t rank, const std::string& known_host) {
    std::string host = analysis.run().process_of(rank).value_or(Process{known_host}).host;
    for (const auto& line : analysis.all(LogEvent::failed_rank)) {
        host = host.empty() && line.origin.rank == rank ? line.origin.host : host;
    }
    if (!host.empty()) {
        add_once(finding.hosts, analysis.host_name(host));
        finding.with_evidence(fmt::format("rank {} ran on {}", rank, analysis.host_name(host)));
    }
}

}  // namespace peermem
