#pragma once

#include "machine/snapshot.hpp"

namespace peermem {

// Replaces what tells one machine from another. Two addresses keep the length of their common
// prefix and nothing else, so subnets still compare as they did.
Snapshot redacted(Snapshot snapshot);

}  // namespace peermem
