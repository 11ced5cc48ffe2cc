#pragma once

#include "protocol/result.hpp"

namespace peermem {

// A worker passes on every kernel message that names its adapter. This keeps the one that explains the failure, if any,
// and sets the event that it shows.
void weigh_kernel_messages(Outcome& outcome);

}  // namespace peermem
