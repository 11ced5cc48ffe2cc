#pragma once

#include "rules/rule.hpp"

namespace peermem {

// Why a port is not ready. `details` may be null.
Finding unusable_port(const Port& port, const RdmaPort* details);
// True if all adapters are of types that cannot be tested, such as EFA and iWARP. Their requirements are unknown.
bool has_only_unsupported_adapters(const Snapshot& snapshot);

}  // namespace peermem
