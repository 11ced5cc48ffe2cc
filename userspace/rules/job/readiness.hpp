#pragma once

// Features that only some jobs need. Only their prerequisites are checked; no transfer tests them.

#include "rules/rule.hpp"

namespace peermem {

// Returns "IBGDA" and "GDRCopy", each if its prerequisites are met.
std::vector<std::string> ready_features(const Snapshot& snapshot);
// True if UCX_TLS explicitly selects this transport.
bool ucx_requests_transport(const JobSettings& job, std::string_view transport);

// The ready ports that NVSHMEM's lists allow.
std::vector<Port> nvshmem_ports(const Snapshot& snapshot, const std::vector<Port>& ports);
// NVSHMEM treats a value as true unless it starts with 0, n or f.
bool is_on_for_nvshmem(const JobSettings& job, const std::string& variable);

}  // namespace peermem
