#pragma once

#include "os/error.hpp"
#include "rules/loading.hpp"
#include "rules/plan.hpp"

namespace peermem {

enum class Verdict { gpudirect, host_memory, faulty, unproven };
constexpr auto names_of(Verdict /*tag*/) {
    return std::array{"gpudirect", "host-memory", "faulty", "unproven"};
}

// What a check did. The snapshot that goes with it shows the machine during the transfers.
struct Run {
    CheckOptions options;
    Plan plan;
    bool wanted_to_load = false;
    std::vector<ModuleChange> loads;
    std::vector<TransferResult> transfers;
    // Set if we took back our own load.
    std::optional<ModuleChange> unload;

    [[nodiscard]] const ModuleChange* successful_load() const;
    // At least one job was planned on `path`, and all of them were proved.
    [[nodiscard]] bool proves(Path path) const;
    // The path was there, and it hung or moved wrong bytes.
    [[nodiscard]] bool refutes_peer_memory() const;
    [[nodiscard]] bool covers_every_gpu() const;
};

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
