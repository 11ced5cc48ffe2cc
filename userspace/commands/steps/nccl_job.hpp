#pragma once

// What `nccl` and `cluster --nccl` share.

#include "nccl/rank_hosts.hpp"

namespace peermem {

// Says on standard error what is rerun, and saves the log if that was asked for.
void run_and_log(NcclJob& job, const NcclOptions& options, RankHosts& hosts);

}  // namespace peermem
