#include "findings/finding.hpp"

#include <algorithm>
#include <set>

#include "findings/catalogue.hpp"
#include "os/ranges.hpp"

namespace peermem {

Finding::Finding(Id finding_id, std::string finding_subject)
    : id(finding_id),
      severity(catalogue_entry(id).severity),
      subject(std::move(finding_subject)),
      summary(catalogue_entry(id).summary),
      remedies(catalogue_entry(id).remedies),
      scopes(1) {}

Finding& Finding::with_summary(std::string sentences) {
    summary = std::move(sentences);
    return *this;
}

Finding& Finding::with_remedies(std::vector<Remedy> replacements) {
    remedies = std::move(replacements);
    return *this;
}

Finding& Finding::with_note(std::string_view sentence) {
    summary.append(" ").append(sentence);
    return *this;
}

Finding& Finding::with_brief(std::string words) {
    brief = std::move(words);
    return *this;
}

Finding& Finding::with_evidence(std::string line) {
    if (!line.empty()) {
        evidence.push_back(std::move(line));
    }
    return *this;
}

Finding& Finding::with_evidence(const std::vector<std::string>& lines) {
    evidence.insert(evidence.end(), lines.begin(), lines.end());
    return *this;
}

Finding& Finding::about(const std::vector<std::string>& devices) {
    scopes.clear();
    for (const auto& device : devices) {
        scopes.push_back({.host = "", .device = device});
    }
    return *this;
}

Finding& Finding::about_all_hosts() {
    scopes.clear();
    return *this;
}

Finding& Finding::given(Circumstance circumstance, bool holds) {
    if (holds) {
        severity = adjusted(severity, circumstance);
        circumstances.push_back(circumstance);
    }
    return *this;
}

Finding& Finding::ruling_out(Id cause) {
    ruled_out.push_back(cause);
    return *this;
}

Finding& Finding::ruling_out_all_causes() {
    ruled_out = catalogue_entry(id).causes;
    return *this;
}

bool Finding::is_given(Circumstance circumstance) const {
    return contains(circumstances, circumstance);
}

bool Finding::is_about(std::string_view device) const {
    return std::ranges::any_of(scopes, [&](const Scope& scope) { return scope.device == device; });
}

void append(Findings& findings, Findings more) {
    std::ranges::move(more, std::back_inserter(findings));
}

Findings given(Circumstance circumstance, Findings findings, bool holds) {
    for (auto& finding : findings) {
        finding.given(circumstance, holds);
    }
    return findings;
}

Findings about(const std::string& device, Findings findings) {
    for (auto& finding : findings) {
        finding.about({device});
    }
    return findings;
}

Findings fit_to_system(const SystemKind& system, Findings findings) {
    for (auto& finding : findings) {
        std::vector<Remedy> fitted;
        for (const auto& remedy : finding.remedies) {
            Remedy words = remedy.wording ? remedy.wording(system) : remedy;
            words.wording = remedy.wording;
            add_once(fitted, words);
        }
        finding.remedies = std::move(fitted);
    }
    return findings;
}

Findings on_host(const std::string& host, Findings findings) {
    for (auto& finding : findings) {
        finding.subject = host + ":" + finding.subject;
        finding.hosts = {host};
        for (auto& scope : finding.scopes) {
            scope.host = host;
        }
    }
    return findings;
}

Findings merged(Findings findings) {
    Findings distinct;
    for (auto& finding : findings) {
        const auto same = std::ranges::find_if(distinct, [&](const Finding& other) {
            return other.name() == finding.name() && other.summary == finding.summary;
        });
        if (same == distinct.end()) {
            distinct.push_back(std::move(finding));
            continue;
        }
        absorb(*same, finding);
    }
    return distinct;
}

Findings one_for_each_subject(Findings findings) {
    std::set<std::pair<Id, std::string>> seen;
    std::erase_if(findings, [&](const Finding& finding) { return !seen.emplace(finding.id, finding.subject).second; });
    return findings;
}

void absorb(Finding& kept, const Finding& repeat) {
    if (repeat.severity < kept.severity) {
        kept.severity = repeat.severity;
        kept.circumstances = repeat.circumstances;
    }
    for (const auto& line : repeat.evidence) {
        add_once(kept.evidence, line);
    }
}

bool has_error(const Findings& findings) {
    return std::ranges::any_of(findings, &Finding::is_error);
}

bool has_id(const Findings& findings, Id id) {
    return std::ranges::any_of(findings, [&](const Finding& finding) { return finding.id == id; });
}

}  // namespace peermem
