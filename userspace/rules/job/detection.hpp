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

// Newest release first. Empty on a machine without GPUDirect.
std::vector<Detection> detections(const Snapshot& snapshot);
// True if a GPU and a ready port both support dma-buf.
bool has_dma_buf(const Snapshot& snapshot);
// Returns a finding if the adapter advertises dma-buf, but lacks the on-demand paging that dma-buf needs.
std::optional<Finding> lacks_paging(const Snapshot& snapshot, const std::string& nic);

}  // namespace peermem
