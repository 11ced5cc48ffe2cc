#pragma once

namespace peermem {

// While the hold is set, our module is loaded only when a person asks.
// Without root, or without our module's package, there is nothing to record.
void set_hold(bool on_hold);

}  // namespace peermem
