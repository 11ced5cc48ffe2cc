#pragma once

// Decides which failed proofs are stored for later checks, and when they are cleared.

#include "rules/rule.hpp"

namespace peermem {

// The stored paths of a failure that `nccl` found, with GPUDirect and without. Only `nccl` clears these. The adapter's
// name is empty if NCCL used TCP or did not name it.
inline constexpr const char* nccl_direct_path = "nccl-gpudirect";
inline constexpr const char* nccl_host_path = "nccl-host";

// An unfinished proof neither stores nor clears a failure.
ProofUpdate proof_update(const Snapshot& snapshot, const Run& run);

ProofSubject proof_subject(Path path, const DeviceRef& device);

}  // namespace peermem
