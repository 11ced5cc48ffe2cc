#pragma once

// What the events and messages in a log mean.

#include "explain/log_summary.hpp"
#include "findings/finding.hpp"

namespace peermem {

// `has_lspci` says that lspci's output was analysed as a tree, so that its single lines need not be.
Findings analyse_logs(const LogSummary& log, Findings from_lspci, bool has_lspci);
// False if nothing in them came from a program that we know.
bool is_recognised(const LogSummary& log);

}  // namespace peermem
