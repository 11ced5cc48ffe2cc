#include "findings/finding.hpp"

#include <algorithm>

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

Finding& Finding::about(Scopes parts) {
    scopes = std::move(parts);
    return *this;
}

Finding& Finding::about(Scope::Kind kind, std::string name) {
    scopes = {{kind, std::move(name)}};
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

void append(Findings& findings, Findings more) {
    std::ranges::move(more, std::back_inserter(findings));
}

void append(Findings& findings, std::optional<Finding> finding) {
    if (finding) {
        findings.push_back(*std::move(finding));
    }
}

Findings given(Circumstance circumstance, Findings findings, bool holds) {
    for (auto& finding : findings) {
        finding.given(circumstance, holds);
    }
    return findings;
}

Findings about_kernel(const std::string& release, Findings findings) {
    for (auto& finding : findings) {
        finding.about(Scope::Kind::kernel, release);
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

bool has_error(const Findings& findings) {
    return std::ranges::any_of(findings, &Finding::is_error);
}

bool has_id(const Findings& findings, Id id) {
    return std::ranges::any_of(findings, [&](const Finding& finding) { return finding.id == id; });
}

}  // namespace peermem
