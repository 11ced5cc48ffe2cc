#pragma once

// What a job adds to a machine's record of failed proofs, and what it clears there.

#include "machine/host/stored_state.hpp"
#include "nccl/job.hpp"

namespace peermem {

// A wrong element is recorded only if nothing but this node can have caused it. A pass clears the failures of the GPUs
// and the adapters that it has used. `earlier` is the node's record.
ProofUpdate nccl_proof_update(const NcclJob& job, size_t node, const ProofRecord& earlier);

}  // namespace peermem
