#pragma once

#include "machine/snapshot.hpp"

namespace peermem {

// The snapshot's history, with what the snapshot shows added. The result does not depend on any option or variable.
History updated_history(const Snapshot& snapshot);

}  // namespace peermem
