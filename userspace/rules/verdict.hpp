#pragma once

#include "os/error.hpp"
#include "rules/run.hpp"

namespace peermem {

enum class Verdict { gpudirect, host_memory, faulty, unproven };
constexpr auto names_of(Verdict /*tag*/) {
    return std::array{"gpudirect", "host-memory", "faulty", "unproven"};
}

struct Diagnosis {
    Verdict verdict = Verdict::unproven;
    Findings findings;
    ExitCode exit_code = ExitCode::unproven;
    // What --ignore took out.
    Findings ignored{};
};

Diagnosis diagnose(const Snapshot& snapshot, const Run& run);
// For the commands that never transfer: they prove nothing, and succeed unless there is an error.
Diagnosis diagnose_findings(Findings findings, const Policy& policy = {});
// Only what the PCI functions show, as for `topo` and for the text of lspci.
Findings check_topology(const Snapshot& snapshot, const CheckOptions& options);

}  // namespace peermem
