#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace peermem {

// The way that NCCL has sent its data, from its own log.
struct NcclRoute {
    // In NCCL's words: IB, Socket, or the name of a plug-in. Empty if it did not get that far.
    std::string network{};
    std::string bootstrap_interface{};
    // The RDMA devices, or for Socket the interfaces, that channels go through. Sorted.
    std::vector<std::string> adapters{};
    // Channels through the network, with GPUDirect and through host memory.
    uint64_t direct_channels = 0;
    uint64_t staged_channels = 0;
    // The log does not name the adapter of some channel, as that of a plug-in need not.
    bool has_unnamed_adapter = false;
    bool has_nvswitch = false;

    [[nodiscard]] bool uses_network() const { return direct_channels + staged_channels > 0; }
    [[nodiscard]] bool uses_tcp() const { return network == "Socket"; }
    // Adds another rank's. If one of them uses TCP, so does the sum.
    void add(const NcclRoute& other);
    bool operator==(const NcclRoute&) const = default;
};

// The output of one process, with NCCL_DEBUG=INFO and the subsystems INIT, BOOTSTRAP, NET and GRAPH.
NcclRoute read_nccl_route(std::string_view log);

}  // namespace peermem
