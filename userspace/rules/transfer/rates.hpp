#pragma once

// The rates that `transfer` has measured, against what the ports and the PCIe links allow.

#include "rules/rule.hpp"
#include "rules/transfer/rate_judgement.hpp"

namespace peermem {

// One for each result. Those of one group, path and step are taken to have run at the same time.
std::vector<RateJudgement> judge_transfers(const Snapshot& local, const Snapshot* remote,
                                           const std::vector<TransferResult>& results);

}  // namespace peermem
