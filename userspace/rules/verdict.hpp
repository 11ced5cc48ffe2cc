#pragma once

#include "os/error.hpp"
#include "rules/run.hpp"

namespace peermem {

enum class Verdict { gpudirect, host_memory, faulty, unproven };
constexpr auto names_of(Verdict /*tag*/) {
    return std::array{"gpudirect", "host-memory", "faulty", "unproven"};
}

struct Judgement {
    Verdict verdict = Verdict::unproven;
    Findings findings;
    ExitCode exit_code = ExitCode::unproven;
    // What --ignore took out.
    Findings ignored{};
};

Judgement judge_check(const Snapshot& snapshot, const Run& run);
// For the commands that never transfer: they prove nothing, and succeed unless there is an error.
Judgement judge_without_transfer(Findings findings, const Policy& policy = {});
// Only what the PCI functions show, as for `topo` and for the text of lspci.
Findings judge_topology(const Snapshot& snapshot, const CheckOptions& options);

}  // namespace peermem
