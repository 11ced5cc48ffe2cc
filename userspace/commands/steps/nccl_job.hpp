#pragma once

// What `nccl` and `cluster --nccl` share.

#include "nccl/rank_hosts.hpp"

namespace peermem {

// Runs the job, announces each rerun on standard error, and saves the log if --log was given.
void run_and_log(NcclJob& job, const NcclOptions& options, RankHosts& hosts);

}  // namespace peermem
