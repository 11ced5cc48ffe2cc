#pragma once

// The default check: loads the module, tests it, stores the result, and unloads the module if the test did not pass.

#include "os/handle.hpp"
#include "rules/run.hpp"
#include "transfer/execute.hpp"

namespace peermem {

// The side effects of a proof, apart from its transfers.
class ProofEffects : Immovable {
public:
    virtual ~ProofEffects() = default;

    virtual std::vector<ModuleChange> load(const Snapshot& snapshot) = 0;
    // Ends the worker, and reads again which modules are loaded.
    virtual void finish_transfers(Snapshot& snapshot) = 0;
    virtual void remember(const ProofUpdate& update) = 0;
    virtual ModuleChange unload() = 0;
};

// A check is a quick loopback transfer of each GPU through its nearest port.
Plan plan_check(const Snapshot& snapshot, const CheckOptions& options);

// On return, `snapshot` shows the machine as it was during the transfers. NCCL uses any loaded module, so ours stays
// loaded only if it passed. Throws Error, but only before anything has been changed.
Run prove(Snapshot& snapshot, const CheckOptions& options, Transport& transport, ProofEffects& machine);

// Describes the state in which an interrupted run has left the module.
std::string describe_interruption(const Run& run);

// Waits until the worker has released its CUDA contexts, so that the next program does not find the GPUs busy.
void end_worker(WorkerLink& worker, const Deadline& deadline);

// Both functions warn on standard error if the result could not be stored, as happens without root. The first then
// returns false.
bool store_proofs_here(const ProofUpdate& update);
void warn_if_not_stored(const ProofUpdate& update, const std::string& machine, const std::string& problem);

}  // namespace peermem
