#pragma once

// Decides which failed proofs are stored for later checks, and when they are cleared.

#include "rules/rule.hpp"

namespace peermem {

// An unfinished proof neither stores nor clears a failure.
ProofUpdate proof_update(const Snapshot& snapshot, const Run& run);

ProofSubject proof_subject(Path path, const DeviceRef& device);

}  // namespace peermem
