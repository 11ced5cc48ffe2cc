#include "findings/diagnosis.hpp"

#include <algorithm>
#include <tuple>

#include "findings/catalogue.hpp"
#include "os/ranges.hpp"

namespace peermem {
namespace {

bool covers(const Finding& cause, const Finding& effect) {
    return cause.scopes.empty() || std::ranges::any_of(cause.scopes, [&](const Scope& scope) {
               return std::ranges::any_of(effect.scopes, [&](const Scope& other) { return scope.covers(other); });
           });
}

template <class Predicate>
void attach_to_first(Findings& findings, const Finding& effect, Predicate is_candidate) {
    const auto cause = std::ranges::find_if(findings, [&](const Finding& finding) {
        return is_candidate(finding) && !finding.is_info() && !contains(effect.ruled_out, finding.id) &&
               covers(finding, effect);
    });
    if (!effect.is_info() && cause != findings.end()) {
        attach_to_cause(findings, *cause, effect);
    }
}

void attach_all(Findings& findings) {
    for (const auto& effect : findings) {
        for (const Id id : catalogue_entry(effect.id).causes) {
            attach_to_first(findings, effect, [&](const Finding& cause) { return cause.id == id; });
        }
    }
    for (const auto& effect : findings) {
        if (catalogue_entry(effect.id).follows_any_error) {
            attach_to_first(findings, effect, [](const Finding& cause) {
                return cause.is_error() && !catalogue_entry(cause.id).follows_any_error;
            });
        }
    }
}

// Detaches effects whose cause --ignore has removed.
void detach_orphans(Findings& findings) {
    for (auto& effect : findings) {
        if (effect.follows &&
            std::ranges::none_of(findings, [&](const Finding& cause) { return cause.name() == effect.follows; })) {
            effect.follows.reset();
        }
    }
}

Findings grouped_under_roots(const Findings& findings) {
    Findings effects = filtered(findings, [](const Finding& finding) { return finding.follows.has_value(); });
    Findings grouped;
    for (const auto& root : findings) {
        if (!root.follows) {
            const auto follows_it = [name = root.name()](const Finding& effect) { return effect.follows == name; };
            grouped.push_back(root);
            std::ranges::copy_if(effects, std::back_inserter(grouped), follows_it);
            std::erase_if(effects, follows_it);
        }
    }
    return grouped;
}

}  // namespace

void order_by_cause(Findings& findings) {
    // An unsupported platform comes first at any severity, because it changes the meaning of the other findings.
    std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
        return std::tuple(finding.id != Id::gpudirect_unsupported, finding.severity, finding.precedence, finding.id);
    });
}

void attach_to_cause(Findings& findings, const Finding& cause, const Finding& effect) {
    const Finding::Name root = cause.follows.value_or(cause.name());
    const Finding::Name effect_name = effect.name();
    if (effect.follows || root == effect_name) {
        return;
    }
    for (auto& finding : findings) {
        if (&finding == &effect || finding.follows == effect_name) {
            finding.follows = root;
        } else if (finding.name() == root) {
            finding.severity = std::min(finding.severity, effect.severity);
        }
    }
}

void fold_by_cause(Findings& findings) {
    detach_orphans(findings);
    order_by_cause(findings);
    attach_all(findings);
    order_by_cause(findings);
    findings = grouped_under_roots(findings);
}

bool Policy::ignores(const Finding& finding) const {
    return std::ranges::any_of(ignored, [&](const FindingPattern& pattern) { return pattern.matches(finding); });
}

Policy Policy::for_host(const std::string& host) const {
    Policy own;
    for (const auto& [id, subject] : ignored) {
        if (subject.empty() || subject.starts_with(host + ":")) {
            own.ignored.push_back({id, subject.substr(subject.empty() ? 0 : host.size() + 1)});
        }
    }
    return own;
}

Diagnosis diagnose_findings(Findings findings, const Policy& policy, Examination examination) {
    Diagnosis diagnosis;
    for (auto& finding : findings) {
        const auto names_it = [&](const FindingPattern& pattern) { return pattern.matches(finding); };
        finding.given(Circumstance::demanded, !finding.is_info() && std::ranges::any_of(policy.escalated, names_it));
        (policy.ignores(finding) ? diagnosis.ignored : diagnosis.findings).push_back(std::move(finding));
    }
    fold_by_cause(diagnosis.findings);
    const Severity failing = policy.warnings_fail ? Severity::warning : Severity::error;
    const Findings failures = filtered(diagnosis.findings, [&](const Finding& it) { return it.severity <= failing; });
    for (auto& item : examination.items) {
        const bool is_the_operation = item.kind == Examined::Kind::operation;
        if (std::ranges::any_of(failures,
                                [&](const Finding& it) { return is_the_operation || item.is_named_by(it); })) {
            item.result = Examined::Result::failed;
            item.omission.reset();
        }
    }
    if (!failures.empty()) {
        diagnosis.verdict = Verdict::faulty;
        diagnosis.exit_code = ExitCode::faulty;
    } else if (examination.has_passed()) {
        constexpr std::array verdicts{Verdict::gpudirect, Verdict::host_memory, Verdict::unproven};
        diagnosis.verdict = verdicts.at(static_cast<size_t>(examination.transferred));
        diagnosis.exit_code = ExitCode::success;
    }
    diagnosis.examination = std::move(examination);
    return diagnosis;
}

Diagnosis diagnose_operation(const char* name, Findings findings, const Policy& policy, bool is_finished) {
    constexpr auto kind = Examined::Kind::operation;
    return diagnose_findings(
        std::move(findings), policy,
        {{is_finished ? Examined::checked(kind, name) : Examined::omitted(kind, name, Omission::unfinished)}});
}

}  // namespace peermem
