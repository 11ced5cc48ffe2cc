#pragma once

#include "commands/steps/proof.hpp"
#include "transfer/runner.hpp"

namespace peermem {

// A proof's effects on the machine that we run on.
class ThisMachine : public ProofEffects {
public:
    ThisMachine(WorkerLink& worker, const Deadline& deadline) : worker_(worker), deadline_(deadline) {}

    std::vector<ModuleChange> load(const Snapshot& snapshot) override;
    void finish_transfers(Snapshot& snapshot) override;
    void remember(const ProofUpdate& update) override;
    ModuleChange unload() override;

private:
    WorkerLink& worker_;
    Deadline deadline_;
};

// Waits until the worker has released its CUDA contexts, so that the next program does not find the GPUs busy.
void end_worker(WorkerLink& worker, const Deadline& deadline);

// Both functions warn on standard error if the result could not be stored, as happens without root.
void remember_here(const ProofUpdate& update);
void warn_if_forgotten(const ProofUpdate& update, const std::string& machine, const std::string& problem);

}  // namespace peermem
