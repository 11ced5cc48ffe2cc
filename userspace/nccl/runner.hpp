#pragma once

#include "nccl/job.hpp"
#include "nccl/rank_hosts.hpp"

namespace peermem {

// Told of each rerun before it starts.
using RerunSink = std::function<void(const Variation&)>;

// Runs the collectives. If they fail, it reruns them with one thing changed at a time until they pass.
void run_nccl_job(NcclJob& job, const NcclOptions& options, RankHosts& hosts, const RerunSink& announce);

}  // namespace peermem
