#pragma once

#include "machine/snapshot.hpp"

namespace peermem {

inline constexpr size_t max_snapshot_bytes = size_t{32} << 20;

std::string snapshot_text(const Snapshot& snapshot);
// Throws Malformed.
Snapshot parse_snapshot(std::string_view text);

}  // namespace peermem
