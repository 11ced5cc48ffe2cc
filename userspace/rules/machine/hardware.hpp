#pragma once

#include "rules/rule.hpp"

namespace peermem {

// Why a port is not ready. `details` may be null.
Finding unusable_port(const Port& port, const RdmaPort* details);
// Such as EFA and iWARP. We cannot test them, and so cannot tell what they need.
bool has_only_unsupported_adapters(const Snapshot& snapshot);

}  // namespace peermem
