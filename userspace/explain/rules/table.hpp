#pragma once

#include "explain/listings/listings.hpp"
#include "explain/log_summary.hpp"

namespace peermem {

// Whether the logs have anything from which "no error" could be concluded.
bool shows_a_machine_or_a_job(const LogSummary& log);
// The result includes the findings of the listings.
Findings analyse_logs(const LogSummary& log, const Listings& listings);

}  // namespace peermem
