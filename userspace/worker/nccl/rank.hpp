#pragma once

#include "worker/channel.hpp"

namespace peermem {

// The argument with which a worker starts itself as a rank.
inline constexpr const char* rank_argument = "nccl-rank";

// Takes a StartRanks for one rank and then a RunRanks, and reports each change of its state.
[[noreturn]] void serve_as_rank(Channel& channel);

}  // namespace peermem
