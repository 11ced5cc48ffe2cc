#include "findings/diagnosis.hpp"

#include <algorithm>

#include "findings/causes.hpp"

namespace peermem {

bool Policy::ignores(const Finding& finding) const {
    return std::ranges::any_of(ignored, [&](const FindingPattern& pattern) { return pattern.matches(finding); });
}

Diagnosis diagnose_findings(Findings findings, const Policy& policy, Proved proved) {
    Diagnosis diagnosis;
    diagnosis.proved = proved;
    for (auto& finding : findings) {
        const auto names_it = [&](const FindingPattern& pattern) { return pattern.matches(finding); };
        finding.given(Circumstance::demanded, !finding.is_info() && std::ranges::any_of(policy.escalated, names_it));
        (policy.ignores(finding) ? diagnosis.ignored : diagnosis.findings).push_back(std::move(finding));
    }
    fold_by_cause(diagnosis.findings);
    const Severity failing = policy.warnings_fail ? Severity::warning : Severity::error;
    if (std::ranges::any_of(diagnosis.findings, [&](const Finding& finding) { return finding.severity <= failing; })) {
        diagnosis.verdict = Verdict::faulty;
        diagnosis.exit_code = ExitCode::faulty;
    } else if (proved != Proved::nothing) {
        constexpr std::array verdicts{Verdict::gpudirect, Verdict::host_memory, Verdict::unproven, Verdict::unproven};
        diagnosis.verdict = verdicts.at(static_cast<size_t>(proved));
        diagnosis.exit_code = ExitCode::success;
    }
    return diagnosis;
}

}  // namespace peermem
