#pragma once

// Which route to GPU memory NCCL and UCX will find. They go by files and probes, not by a transfer.

#include "rules/rule.hpp"

namespace peermem {

enum class Detected { dma_buf, peer_memory, none, unknown };
constexpr auto names_of(Detected /*tag*/) {
    return std::array{"dma-buf", "peer-memory", "none", "unknown"};
}

struct Detection {
    std::string library;
    // It holds from this version up to that of the entry before. Empty for the oldest.
    std::string since;
    Detected route = Detected::none;
};

// Newest first, and none on a machine that has no GPUDirect to find.
std::vector<Detection> detections(const Snapshot& snapshot);
// A GPU and a ready port both take a dma-buf.
bool has_dma_buf(const Snapshot& snapshot);
// For an adapter that only seems to have it.
std::optional<Finding> lacks_paging(const Snapshot& snapshot, const std::string& nic);

}  // namespace peermem
