#include "findings/finding.hpp"

#include <algorithm>
#include <tuple>

namespace peermem {

std::string Remedy::text() const {
    return std::string(name_of(actor)) + ": " + action + (command.empty() ? "" : ": " + command);
}

void append(Findings& findings, Findings more) {
    std::move(more.begin(), more.end(), std::back_inserter(findings));
}

Findings at_most(Severity limit, Findings findings) {
    for (auto& finding : findings) {
        finding.severity = std::max(finding.severity, limit);
    }
    return findings;
}

bool has_error(const Findings& findings) {
    return std::any_of(findings.begin(), findings.end(),
                       [](const auto& finding) { return finding.severity == Severity::error; });
}

bool has_id(const Findings& findings, Id id) {
    return std::any_of(findings.begin(), findings.end(), [&](const auto& finding) { return finding.id == id; });
}

Findings merged(Findings findings) {
    Findings distinct;
    for (auto& finding : findings) {
        const auto same = std::find_if(distinct.begin(), distinct.end(), [&](const Finding& other) {
            return other.id == finding.id && other.subject == finding.subject && other.summary == finding.summary;
        });
        if (same == distinct.end()) {
            distinct.push_back(std::move(finding));
            continue;
        }
        same->severity = std::min(same->severity, finding.severity);
        std::copy_if(
            finding.evidence.begin(), finding.evidence.end(), std::back_inserter(same->evidence),
            [&](const auto& line) { return std::count(same->evidence.begin(), same->evidence.end(), line) == 0; });
    }
    return distinct;
}

Findings on_host(const std::string& host, Findings findings) {
    for (auto& finding : findings) {
        finding.subject = host + ":" + finding.subject;
        // So that nothing on one machine is taken for the cause of something on another.
        for (auto& device : finding.devices) {
            device.insert(0, host + ":");
        }
        if (finding.devices.empty()) {
            finding.devices = {host};
        }
    }
    return findings;
}

void order_by_cause(Findings& findings) {
    // What the platform cannot do leads at any severity, since it changes the meaning of the rest.
    const auto rank = [](const Finding& finding) {
        return std::tuple(finding.id != Id::gpudirect_unsupported, finding.severity, finding.id);
    };
    std::stable_sort(findings.begin(), findings.end(),
                     [&](const auto& left, const auto& right) { return rank(left) < rank(right); });
}

}  // namespace peermem
