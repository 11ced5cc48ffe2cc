#pragma once

#include "machine/host/proof_record.hpp"

namespace peermem {

// Writes the record of failed proofs, and the hold: while that is set, our module is loaded only when a person asks.
// Both are on disk when this returns. Returns why they could not be written, or nothing.
std::string store_proofs(const fs::path& root, const ProofUpdate& update);

}  // namespace peermem
