#pragma once

#include "machine/probe.hpp"

namespace peermem {

// Opens no CUDA context.
Probe<Gpu> enumerate_gpus(bool count_users);

}  // namespace peermem
