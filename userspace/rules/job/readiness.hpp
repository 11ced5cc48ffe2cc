#pragma once

// Features that only some jobs need. Their preconditions are read; no transfer of ours tests them.

#include "rules/rule.hpp"

namespace peermem {

// Of IBGDA and GDRCopy, those whose preconditions hold.
std::vector<std::string> ready_features(const Snapshot& snapshot);
// True if UCX_TLS explicitly selects this transport.
bool ucx_requests_transport(const JobSettings& job, std::string_view transport);

}  // namespace peermem
