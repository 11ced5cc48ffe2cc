#pragma once

#include "machine/host/proof_record.hpp"

namespace peermem {

// Durably writes the record of failed proofs and the hold file. While the hold is set, our module is loaded only on
// explicit request. Returns the error, or an empty string.
std::string store_proofs(const fs::path& root, const ProofUpdate& update);

}  // namespace peermem
