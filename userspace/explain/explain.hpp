#pragma once

#include "explain/log_summary.hpp"
#include "report/report.hpp"

namespace peermem {

// Judges the logs, and any output of lspci among them. Throws Error if there is neither.
Report explain(const LogSummary& log, const CheckOptions& options);

}  // namespace peermem
