#pragma once

#include "machine/snapshot.hpp"
#include "rules/finding.hpp"
#include "transfer/result.hpp"

namespace peermem {

// Nobody claimed the GPU address. With no client loaded, the module's findings say why.
bool was_unclaimed(const TransferResult& result);

// One finding for each job that went wrong.
Findings judge_transfers(const Snapshot& snapshot, const std::vector<TransferResult>& results);

}  // namespace peermem
