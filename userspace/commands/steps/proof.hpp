#pragma once

// The main job: load, prove, remember, unload.

#include "rules/run.hpp"

namespace peermem {

// All that a proof does to a machine.
class ProofEffects {
public:
    ProofEffects() = default;
    ProofEffects(const ProofEffects&) = delete;
    ProofEffects& operator=(const ProofEffects&) = delete;
    virtual ~ProofEffects() = default;

    // A signal has come, or the time has run out.
    [[nodiscard]] virtual bool must_stop() const = 0;
    // They run side by side.
    virtual std::vector<TransferResult> transfer(const std::vector<TransferSpec>& specs, const Workload& workload) = 0;
    virtual std::vector<ModuleChange> load(const Snapshot& snapshot) = 0;
    // Ends the worker, and reads again which modules are loaded.
    virtual void finish_transfers(Snapshot& snapshot) = 0;
    virtual void remember(const ProofUpdate& update) = 0;
    virtual ModuleChange unload() = 0;
};

// A check is a quick loopback transfer of each GPU through its nearest port.
Plan plan_check(const Snapshot& snapshot, const CheckOptions& options);

// Afterwards `snapshot` shows the machine as it was during the transfers. A loaded module makes NCCL use the path,
// so ours stays only if this has proved it. Throws Error, but only before it has changed anything.
Run prove(Snapshot& snapshot, const CheckOptions& options, ProofEffects& machine);

// For a run that a signal has ended: one sentence on what became of the module.
std::string describe_interruption(const Run& run);

}  // namespace peermem
