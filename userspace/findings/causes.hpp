#pragma once

// Groups findings under their root causes, for live checks and for logs. The graph of causes is in the catalogue.

#include "findings/finding.hpp"

namespace peermem {

// By severity, then by precedence, and then in the catalogue's order.
void order_by_cause(Findings& findings);

// Marks `effect` as following from `cause`, unless it has a cause already. Both are in `findings`. A report has
// one level, so the effect of an effect is attached to the root, which becomes at least as severe as its effects.
void attach_to_cause(Findings& findings, const Finding& cause, const Finding& effect);

// Puts the root cause first, with each of its effects directly behind it.
void fold_by_cause(Findings& findings);

}  // namespace peermem
