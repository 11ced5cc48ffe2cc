#pragma once

#include "machine/probe.hpp"

namespace peermem {

// Opens no CUDA context.
Survey<Gpu> survey_gpus(bool count_users);

}  // namespace peermem
