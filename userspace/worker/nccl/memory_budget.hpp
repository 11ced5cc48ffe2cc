#pragma once

#include "protocol/ranks.hpp"

namespace peermem {

// What is lacking for all of this machine's ranks together, or nothing if they fit. The ranks start side by side, so
// each would find room for itself, and the memory that runs out could be another program's.
std::optional<std::string> memory_shortage(const StartRanks& request);

}  // namespace peermem
