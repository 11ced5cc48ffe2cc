#pragma once

#include <functional>

#include "transfer/protocol.hpp"

namespace peermem {

// Moves verified bytes into and out of one kind of memory, by WRITE and by READ.
// Stops at the first failure. Announces each stage first, since any of them can hang.
void prove(const Job& job, const std::function<void(const Reply&)>& say);

}  // namespace peermem
