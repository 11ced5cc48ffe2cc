#pragma once

#include "machine/snapshot.hpp"

namespace peermem {

// Keeps only what is known to be harmless, and gives the same findings. Two addresses keep the length of their common
// prefix and nothing else, so subnets still compare as they did.
Snapshot redacted(Snapshot snapshot);

}  // namespace peermem
