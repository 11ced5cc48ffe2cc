#include "rules/finding.hpp"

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

void order_by_cause(Findings& findings) {
    // What the platform cannot do leads at any severity, since it changes the meaning of the rest.
    const auto rank = [](const Finding& finding) {
        return std::tuple(finding.id != Id::gpudirect_unsupported, finding.severity, finding.id);
    };
    std::stable_sort(findings.begin(), findings.end(),
                     [&](const auto& left, const auto& right) { return rank(left) < rank(right); });
}

}  // namespace peermem
