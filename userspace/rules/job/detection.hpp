#pragma once

// Predicts which route to GPU memory NCCL and UCX will detect. They rely on sysfs files and probes, not on a transfer.

#include "rules/rule.hpp"

namespace peermem {

enum class Detected { dma_buf, peer_memory, none, unknown };
constexpr auto names_of(Detected /*tag*/) {
    return std::array{"dma-buf", "peer-memory", "none", "unknown"};
}

struct Detection {
    std::string library;
    // The first version that this entry covers. The range ends at the previous entry. Empty for the oldest.
    std::string since;
    Detected route = Detected::none;
};

// The greatest distance that a variable such as NCCL_NET_GDR_LEVEL allows, the nearest first.
enum class NcclLevel { local, nvlink, one_switch, switches, grace, one_cpu, system };
// Returns nullopt if the variable is not set, or if NCCL ignores its value.
std::optional<NcclLevel> nccl_level(const JobSettings& job, const std::string& variable);

// Newest release first. Empty on a machine without GPUDirect.
std::vector<Detection> detections(const Snapshot& snapshot);
// True if a GPU and a ready port both support dma-buf.
bool has_dma_buf(const Snapshot& snapshot);
// Returns a finding if the adapter advertises dma-buf, but lacks the on-demand paging that dma-buf needs.
std::optional<Finding> lacks_paging(const Snapshot& snapshot, const std::string& nic);

}  // namespace peermem
