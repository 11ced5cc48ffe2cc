#pragma once

#include "cli/arguments.hpp"

namespace peermem {

// Applies the defaults and limits that depend on several options of `transfer` or `cluster`. Throws Error.
void complete_transfer_options(Arguments& arguments);

}  // namespace peermem
