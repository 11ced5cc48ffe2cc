#pragma once

#include "commands/steps/proof.hpp"

namespace peermem {

// Waits until the worker has released its CUDA contexts, so that the next program does not find the GPUs busy.
void end_worker(WorkerLink& worker, const Deadline& deadline);

// Both functions warn on standard error if the result could not be stored, as happens without root.
void store_proofs_here(const ProofUpdate& update);
void warn_if_not_stored(const ProofUpdate& update, const std::string& machine, const std::string& problem);

}  // namespace peermem
