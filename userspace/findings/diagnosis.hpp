#pragma once

#include "findings/finding.hpp"
#include "os/error.hpp"

namespace peermem {

enum class Verdict { gpudirect, host_memory, faulty, unproven };
constexpr auto names_of(Verdict /*tag*/) {
    return std::array{"gpudirect", "host-memory", "faulty", "unproven"};
}

// What a command has shown to work, apart from any finding. Of the first three, a later one is worse.
enum class Proved {
    gpudirect,
    host_memory,
    nothing,
    // The command has done all that it was asked to, and that did not include a transfer.
    not_asked,
};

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
};

struct Diagnosis {
    Verdict verdict = Verdict::unproven;
    // The root cause comes first.
    Findings findings;
    ExitCode exit_code = ExitCode::unproven;
    Findings ignored{};
    Proved proved = Proved::nothing;
};

// The only place where a verdict and a report's exit code are decided. Ignoring a finding never proves anything.
Diagnosis diagnose_findings(Findings findings, const Policy& policy = {}, Proved proved = Proved::not_asked);

}  // namespace peermem
