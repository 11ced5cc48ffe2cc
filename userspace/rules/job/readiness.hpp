#pragma once

// Features that only some jobs need. Only their prerequisites are checked; no transfer tests them.

#include "rules/rule.hpp"

namespace peermem {

// Returns "IBGDA" and "GDRCopy", each if its prerequisites are met.
std::vector<std::string> ready_features(const Snapshot& snapshot);
// True if UCX_TLS explicitly selects this transport.
bool ucx_requests_transport(const JobSettings& job, std::string_view transport);

}  // namespace peermem
