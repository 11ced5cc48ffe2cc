#include "findings/merge.hpp"

#include <algorithm>

#include "os/ranges.hpp"

namespace peermem {
namespace {

// A port's label is its device's name and its number, as in mlx5_0:1.
bool has_in_scope(const Finding& finding, const std::string& device_or_port) {
    return std::ranges::any_of(finding.scopes, [&](const Scope& scope) {
        return (scope.kind == Scope::Kind::adapter || scope.kind == Scope::Kind::pci_function) && scope.host.empty() &&
               (device_or_port == scope.name || device_or_port.starts_with(scope.name + ":"));
    });
}

bool is_same(const Finding& earlier, const Finding& later, Sameness sameness) {
    if (earlier.id != later.id || sameness == Sameness::id) {
        return earlier.id == later.id;
    }
    if (earlier.subject != later.subject) {
        return sameness == Sameness::device && has_in_scope(earlier, later.subject);
    }
    return (sameness < Sameness::statement || (earlier.summary == later.summary && earlier.follows == later.follows)) &&
           (sameness < Sameness::statement_and_severity || earlier.severity == later.severity);
}

// Only the first `candidates` findings are compared.
Finding& merge_among(Findings& findings, size_t candidates, Finding repeat, Sameness sameness) {
    Finding* kept = find_same(std::span(findings).first(candidates), repeat, sameness);
    if (kept == nullptr) {
        return findings.emplace_back(std::move(repeat));
    }
    if (repeat.severity < kept->severity) {
        std::swap(*kept, repeat);
    }
    for (const auto& line : repeat.evidence) {
        add_once(kept->evidence, line);
    }
    for (const auto& host : repeat.hosts) {
        add_once(kept->hosts, host);
    }
    if (kept->scopes.empty() || repeat.scopes.empty()) {
        kept->about_all_hosts();
    } else {
        std::ranges::for_each(repeat.scopes, [&](const Scope& scope) { add_once(kept->scopes, scope); });
    }
    kept->precedence = std::min(kept->precedence, repeat.precedence);
    return *kept;
}

}  // namespace

Finding* find_same(std::span<Finding> findings, const Finding& finding, Sameness sameness) {
    return find_first(findings, [&](const Finding& it) { return is_same(it, finding, sameness); });
}

Finding& merge(Findings& findings, Finding finding, Sameness sameness) {
    return merge_among(findings, findings.size(), std::move(finding), sameness);
}

Findings merged(Findings findings, Sameness sameness) {
    Findings distinct;
    for (auto& finding : findings) {
        merge(distinct, std::move(finding), sameness);
    }
    return distinct;
}

void merge_source(Findings& findings, Findings more, Sameness sameness) {
    const size_t of_first_source = findings.size();
    for (auto& finding : more) {
        merge_among(findings, of_first_source, std::move(finding), sameness);
    }
}

}  // namespace peermem
