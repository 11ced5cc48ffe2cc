#pragma once

#include "report/report.hpp"

namespace peermem {

std::optional<Conclusion> conclusion_of(const CommandResult& result);
CheckRows check_rows(const CheckDetails& details);
ClusterRows cluster_rows(const ClusterRun& run, const Findings& findings);
NcclRows nccl_rows(const NcclJob& job);
std::vector<HostRow> host_rows(const std::vector<Member>& members, const Findings& findings);
PairRows pair_rows(const Snapshot& snapshot, const Selection& selection);
// The GPUs and adapters under their bridges, each with the findings whose subject it is.
std::vector<TreeRow> tree_rows(const Snapshot& snapshot, const Findings& findings);

}  // namespace peermem
