#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace peermem {

// The route that NCCL used for its data, according to its log.
struct NcclRoute {
    // In NCCL's words: IB, Socket, or the name of a plug-in. Empty if NCCL failed before it chose one.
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
    // Adds another rank's route. If any rank uses TCP, so does the combined route.
    void add(const NcclRoute& other);
    bool operator==(const NcclRoute&) const = default;
};

// What NCCL's log says about its route. `explain` searches for these, and reads the lines with the functions below.
namespace nccl_log {
inline constexpr const char* gpudirect_channel = "/GDRDMA";
inline constexpr const char* socket_channel = "via NET/Socket";
inline constexpr const char* socket_network = "Using network Socket";
inline constexpr const char* adapter_list = "NET/IB : Using";

// The RDMA devices that a line with `adapter_list` names.
size_t count_adapters(std::string_view line);

struct InterfaceInUse {
    std::string name;
    std::string address;
};

// From "Bootstrap : Using eth0:10.0.0.1<0>" or "NET/Socket : Using [0]eth0:10.0.0.1<0>".
InterfaceInUse interface_in(std::string_view line);
}  // namespace nccl_log

// The output of one process, with NCCL_DEBUG=INFO and the subsystems INIT, BOOTSTRAP, NET and GRAPH.
NcclRoute read_nccl_route(std::string_view log);

}  // namespace peermem
