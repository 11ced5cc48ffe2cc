#pragma once

// Compares the rates that `transfer` has measured with what the ports and the PCIe links allow.

#include "rules/rule.hpp"
#include "rules/transfer/rate_judgement.hpp"

namespace peermem {

// Judges each result. Results with the same group, path and step are assumed to have run at the same time.
std::vector<RateJudgement> judge_transfers(const Snapshot& local, const Snapshot* remote,
                                           const std::vector<TransferResult>& results);

}  // namespace peermem
