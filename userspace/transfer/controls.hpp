#pragma once

#include <functional>

#include "protocol/result.hpp"

namespace peermem {

using RunControls = std::function<std::vector<TransferResult>(const std::vector<TransferSpec>&)>;

// An adapter can stop working after its control has passed. So where a transfer with other memory has failed, this runs
// the control again, and notes in that transfer how it went. A control that fails is added to `results`.
void repeat_controls(std::vector<TransferResult>& results, const RunControls& run);

}  // namespace peermem
