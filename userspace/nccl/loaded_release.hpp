#pragma once

#include "nccl/job.hpp"

namespace peermem {

// Replaces the findings about the known bugs of installed libraries by those about the library that the ranks loaded.
void check_loaded_release(const NcclJob& job, Findings& of_machines);

}  // namespace peermem
