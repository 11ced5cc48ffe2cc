#pragma once

#include "report/report.hpp"

namespace peermem {

// The rates, how they were verified, the routes, and the error counters.
std::string measurements_text(const Snapshot& snapshot, const Run& run);

}  // namespace peermem
