#pragma once

// What is remembered of proofs: which failures are this machine's own, and when they are over.

#include "rules/rule.hpp"

namespace peermem {

// A proof passes, fails, or is not finished. The last changes nothing.
ProofUpdate proof_update(const Snapshot& snapshot, const Run& run);

ProofSubject proof_subject(Path path, const DeviceRef& device);

}  // namespace peermem
