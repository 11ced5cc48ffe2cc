#pragma once

#include "findings/examination.hpp"
#include "os/error.hpp"

namespace peermem {

// Groups findings under their root causes, for live checks and for logs. The graph of causes is in the catalogue.

// By severity, then by precedence, and then in the catalogue's order.
void order_by_cause(Findings& findings);

// Marks `effect` as following from `cause`, unless it has a cause already. Both are in `findings`. A report has
// one level, so the effect of an effect is attached to the root, which becomes at least as severe as its effects.
void attach_to_cause(Findings& findings, const Finding& cause, const Finding& effect);

// Puts the root cause first, with each of its effects directly behind it.
void fold_by_cause(Findings& findings);

enum class Verdict { gpudirect, host_memory, faulty, unproven };
constexpr auto names_of(Verdict /*tag*/) {
    return std::array{"gpudirect", "host-memory", "faulty", "unproven"};
}

struct FindingPattern {
    Id id;
    // Empty means every subject.
    std::string subject{};

    [[nodiscard]] bool matches(const Finding& finding) const {
        return id == finding.id && (subject.empty() || subject == finding.subject);
    }
};

// The options --ignore, --fail-on and --escalate.
struct Policy {
    std::vector<FindingPattern> ignored;
    bool warnings_fail = false;
    std::vector<FindingPattern> escalated{};

    [[nodiscard]] bool ignores(const Finding& finding) const;
    // What is ignored on that machine, with subjects as the machine itself gives them.
    [[nodiscard]] Policy for_host(const std::string& host) const;
};

struct Diagnosis {
    Verdict verdict = Verdict::unproven;
    // The root cause comes first.
    Findings findings;
    ExitCode exit_code = ExitCode::unproven;
    Findings ignored{};
    Examination examination{};
};

// The only place where a verdict and a report's exit code are decided. Ignoring a finding never proves anything.
Diagnosis diagnose_findings(Findings findings, const Policy& policy, Examination examination);
// For a command that claims nothing but to have done its one job, such as loading the module.
Diagnosis diagnose_operation(const char* name, Findings findings, const Policy& policy = {}, bool is_finished = true);

}  // namespace peermem
