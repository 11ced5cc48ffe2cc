#pragma once

#include "protocol/ranks.hpp"

namespace peermem::nccl {

// Returns the file that a job would open, or a name for the loader. Throws RankFailure.
// No interpreter is run, because this process may be root's and Python runs code from every package at its start.
std::string find_library(const StartRanks& request);

}  // namespace peermem::nccl
