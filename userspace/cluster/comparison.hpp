#pragma once

// Compares nodes by their own snapshots, for `cluster` and for `--from` with several snapshots.

#include "cluster/members.hpp"

namespace peermem {

// Fills in the fields that need no transfer.
Member describe_node(std::string host, const Snapshot& snapshot, const CheckOptions& options);

std::vector<RailProfile> rail_profiles(const Snapshot& snapshot, const Selection& selection);
// For each member, the rails whose port rate, PCIe ceiling or firmware is out of line with the other nodes.
std::vector<Findings> compare_rails(const std::vector<Member>& members);

// The nodes' own findings, and the differences between nodes. A finding that many nodes share is listed once.
Findings check_members(const std::vector<Member>& members);

// Nodes that have fewer rails or GPUs than the best node of their kind, or that lack a device which the user has named.
Findings check_missing_devices(const std::vector<Member>& members);

// Throws Error if --gpu or --nic names something that no node has.
void check_selection(const std::vector<Member>& members);

}  // namespace peermem
