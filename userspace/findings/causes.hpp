#pragma once

#include "findings/finding.hpp"

namespace peermem {

// Puts the root cause first, and each finding that merely follows from another directly behind that
// one, marked. A cause is at least as grave as what follows from it.
void fold_by_cause(Findings& findings);

}  // namespace peermem
