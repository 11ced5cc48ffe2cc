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

// Waits until it has given up its CUDA contexts, so that whatever runs next does not find the GPUs busy.
void end_worker(WorkerLink& worker, const Deadline& deadline);

// Both say on standard error what later checks will not know, as happens without root.
void remember_here(const ProofUpdate& update);
void warn_if_forgotten(const ProofUpdate& update, const std::string& machine, const std::string& problem);

}  // namespace peermem
