#pragma once

// The main job: load, prove, remember, unload.

#include "rules/run.hpp"
#include "transfer/execute.hpp"

namespace peermem {

// All that a proof does to a machine, apart from its transfers.
class ProofEffects {
public:
    ProofEffects() = default;
    ProofEffects(const ProofEffects&) = delete;
    ProofEffects& operator=(const ProofEffects&) = delete;
    virtual ~ProofEffects() = default;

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
Run prove(Snapshot& snapshot, const CheckOptions& options, Transport& transport, ProofEffects& machine);

// For a run that a signal has ended: one sentence on what became of the module.
std::string describe_interruption(const Run& run);

}  // namespace peermem
