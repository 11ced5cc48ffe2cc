#pragma once

// Nodes against each other, by what each has read of itself. It serves `cluster`, and `--from` with several snapshots.

#include "cluster/members.hpp"

namespace peermem {

// All of a member that takes no transfer.
Member describe_node(std::string host, const Snapshot& snapshot, const CheckOptions& options);

std::vector<RailProfile> rail_profiles(const Snapshot& snapshot, const Selection& selection);
// For each member, the rails whose port rate, PCIe ceiling or firmware is out of line with the other nodes.
std::vector<Findings> compare_rails(const std::vector<Member>& members);

// The nodes' own findings, and where one differs from the others. What many nodes share is one finding.
Findings check_members(const std::vector<Member>& members);

// Whether a node is reported for having fewer ports than others, even if those are not most of the nodes.
enum class Majority { required, not_required };
Findings check_missing_rails(const std::vector<Member>& members, Majority majority);

// Throws Error if --gpu or --nic names something that no node has.
void check_selection(const std::vector<Member>& members);

}  // namespace peermem
