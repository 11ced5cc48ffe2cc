// Error counters since boot, judged against the uptime.

#include <fmt/core.h>

#include "findings/merge.hpp"
#include "os/text.hpp"
#include "rules/health/logged_faults.hpp"
#include "rules/rule.hpp"

namespace peermem {
namespace {

// Links train and drivers probe at boot, so a small count means nothing however short the uptime is.
struct Threshold {
    uint64_t minimum;
    double per_day;

    [[nodiscard]] bool is_reached(uint64_t count, const Snapshot& snapshot) const {
        // If the uptime is unknown, assume one year.
        constexpr uint64_t day = 86400;
        const double days = static_cast<double>(snapshot.uptime_seconds().value_or(365 * day)) / day;
        return count >= minimum && static_cast<double>(count) >= per_day * days;
    }
};

constexpr Threshold never{UINT64_MAX, 0};

struct CounterRule {
    const char* name;
    Threshold warning;
    Threshold error;
    // InfiniBand's counters stop at their maximum. Zero for one that is too wide for that.
    uint64_t saturates_at;
    bool counts_flaps;
};

// docs/health.md has the reasons.
constexpr Threshold some_errors{100, 10 * 24};
constexpr Threshold many_errors{1000, 120 * 24};
constexpr CounterRule counter_rules[]{
    {"link_downed", {5, 1}, {10, 5}, 255, true},
    {"carrier_down_count", {20, 5}, {100, 10}, 0, true},
    {"link_error_recovery", {20, 5}, never, 255, false},
    {"symbol_error", some_errors, many_errors, 65535, false},
    {"port_rcv_errors", some_errors, many_errors, 65535, false},
    {"rx_crc_errors", some_errors, many_errors, 0, false},
    {"rx_icrc_encapsulated", some_errors, many_errors, 0, false},
    {"local_link_integrity_errors", {5, 1}, never, 15, false},
};
constexpr Threshold many_corrected{1000, 10 * 60 * 24};

std::string since_boot(const Snapshot& snapshot) {
    const auto uptime = snapshot.uptime_seconds();
    return uptime ? "in " + duration_text(*uptime) : "since boot";
}

Remedy reset_counters(const RailPort& rail) {
    if (rail.details->is_ethernet) {
        return {Actor::administrator, "Then reboot or reload the adapter's driver, which clears the counters"};
    }
    return {Actor::administrator, "Then clear the port's counters",
            fmt::format("sudo perfquery --Reset_only -C {} -P {}", shell_word(rail.device->name), rail.port->number)};
}

std::optional<Finding> check_counter(const Snapshot& snapshot, const RailPort& rail, const CounterRule& rule,
                                     uint64_t count) {
    const bool is_saturated = rule.saturates_at > 0 && count == rule.saturates_at;
    const bool is_high = rule.warning.is_reached(count, snapshot);
    if (!is_high && !is_saturated) {
        return std::nullopt;
    }
    const std::string reading = fmt::format("{} reached {} {}", rule.name, count, since_boot(snapshot));
    Finding finding =
        Finding(Id::link_errors, rail.port->label())
            .with_summary(rule.counts_flaps ? "The link keeps going down." : "The link is corrupting data.")
            .with_brief(reading)
            .with_evidence(reading + (is_saturated ? ", the counter's maximum" : ""))
            .about(Scope::Kind::adapter, rail.device->name)
            .given(Circumstance::recurring, rule.error.is_reached(count, snapshot));
    finding.remedies.push_back(reset_counters(rail));
    if (!is_high) {
        finding.with_summary("An error counter of this link is saturated, so new errors are not counted.")
            .given(Circumstance::undetermined, !snapshot.uptime_seconds());
    }
    return finding;
}

// Maps each PCI function on the path to a GPU or a rail to the devices below it.
std::map<const PciFunction*, Scopes> functions_on_paths(const Facts& facts) {
    std::map<const PciFunction*, Scopes> functions;
    const auto add = [&](const PciRoute& route, const Scope& device) {
        for (const auto* function : route) {
            add_once(functions[function], device);
        }
    };
    const PciTree& pci = facts.snapshot.devices.pci;
    for (const auto& gpu : known_gpus(facts.snapshot)) {
        add(facts.run.options.selects(gpu) ? pci.route_to(gpu.address) : PciRoute(),
            {Scope::Kind::pci_function, gpu.address.text()});
    }
    for (const auto* rail : selected_rails(facts.rails)) {
        add(rail->route, {Scope::Kind::adapter, rail->device->name});
    }
    for (const auto& pair : facts.pairs) {
        add(pair.nic.route, {Scope::Kind::adapter, pair.nic.name});
        add(pair.to_nic, {Scope::Kind::adapter, pair.nic.name});
    }
    return functions;
}

// Reads the kernel log too, since firmware can handle AER and leave the counters at zero.
std::optional<Finding> check_function(const Snapshot& snapshot, const PciFunction& function) {
    Finding finding(Id::pcie_errors, function.address.text());
    const auto counted = [&](uint64_t count, const char* noun) {
        return "AER counted " + count_text(count, noun) + " " + since_boot(snapshot);
    };
    const PcieErrors errors = function.errors.value_or(PcieErrors());
    finding.with_evidence(errors.fatal > 0 ? counted(errors.fatal, "fatal error") : "");
    for (const auto& event : snapshot.device_events.value_or(std::vector<DeviceEvent>())) {
        if (event.kind == DeviceEventKind::pcie_fatal && event.device == function.address) {
            finding.with_evidence(quote(snapshot, event));
        }
    }
    if (!finding.evidence.empty()) {
        return finding.with_brief("fatal PCIe error");
    }
    finding.with_evidence(errors.nonfatal > 0 ? counted(errors.nonfatal, "uncorrected error") : "")
        .with_evidence(many_corrected.is_reached(errors.correctable, snapshot)
                           ? counted(errors.correctable, "corrected error")
                           : "");
    if (finding.evidence.empty()) {
        return std::nullopt;
    }
    return finding
        .with_summary("A PCIe link on the path of a GPU or an adapter has had errors. None of them was fatal.")
        .with_brief(finding.evidence[0])
        .given(Circumstance::not_fatal);
}

}  // namespace

Findings check_link_history(const Facts& facts) {
    Findings findings;
    for (const auto* rail : selected_rails(facts.rails)) {
        const auto& counters = rail->details->counters;
        Findings of_port;
        for (const auto& rule : counter_rules) {
            const uint64_t count = counters && counters->contains(rule.name) ? counters->at(rule.name) : 0;
            append(of_port, check_counter(facts.snapshot, *rail, rule, count));
        }
        append(findings, merged(std::move(of_port), Sameness::subject));
    }
    return findings;
}

Findings check_pcie_errors(const Facts& facts) {
    Findings findings;
    for (const auto& [function, devices] : functions_on_paths(facts)) {
        if (auto finding = check_function(facts.snapshot, *function)) {
            // Non-fatal errors are not treated as the cause of a failed transfer.
            findings.push_back(finding->about(finding->is_error() ? devices : Scopes{{Scope::Kind::isolated}}));
        }
    }
    return findings;
}

}  // namespace peermem
