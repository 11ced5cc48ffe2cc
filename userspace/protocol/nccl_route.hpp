#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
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
    // NCCL's topology has NVLink from a GPU to another, or to an NVSwitch.
    bool has_nvlink = false;
    // The adapters that channels use through Data Direct. NCCL adds _dma to their names.
    std::vector<std::string> data_direct_adapters{};
    // A channel reaches a Grace system's GPU over PCIe. That shows Data Direct even if a plug-in adds no _dma.
    bool has_pcie_mapping = false;
    // Of the staged channels, those that receive.
    uint64_t staged_receive_channels = 0;
    // Channels that bypass the network: from GPU to GPU, and through shared host memory.
    uint64_t peer_channels = 0;
    uint64_t shared_memory_channels = 0;
    // Of the peer channels, those of a job that uses NVLink between nodes (MNNVL).
    uint64_t mnnvl_channels = 0;
    // Identifies the GPU's NVLink domain, if that can span nodes, as in a GB200 rack.
    std::string nvlink_domain{};
    // The variables that NCCL has read, of those that a diagnosis depends on.
    std::map<std::string, std::string> settings{};

    [[nodiscard]] bool uses_network() const { return direct_channels + staged_channels > 0; }
    [[nodiscard]] bool uses_tcp() const { return network == "Socket"; }
    // As in "NCCL_ALGO=Tree", for those of the variables that are set.
    [[nodiscard]] std::vector<std::string> settings_among(std::initializer_list<const char*> variables) const;
    // Adds another rank's route. If any rank uses TCP, so does the combined route.
    void add(const NcclRoute& other);
    bool operator==(const NcclRoute&) const = default;
};

// What NCCL's log says about its route. `explain` searches for these, and reads the lines with the functions below.
namespace nccl_log {
inline constexpr const char* gpudirect_channel = "/GDRDMA";
inline constexpr const char* socket_channel = "via NET/Socket";
inline constexpr const char* socket_network = "Using network Socket";
inline constexpr const char* peer_channel = "via P2P";
inline constexpr std::array shared_memory_channels{"via SHM", "via direct shared memory"};
// The HPC-X plug-in logs with NCCL's own prefix, and the Spectrum-X plug-in has another.
inline constexpr std::array adapter_lists{"NET/IB : Using", "NET/SPCX : Using"};

// The RDMA devices that a line with one of `adapter_lists` names.
size_t count_adapters(std::string_view line);
// The last line that reports a new connection, or an empty one. Retries and warnings are not such lines.
std::string_view last_connection(std::string_view log);

struct InterfaceInUse {
    std::string name;
    std::string address;
};

// From "Bootstrap : Using eth0:10.0.0.1<0>" or "NET/Socket : Using [0]eth0:10.0.0.1<0>".
InterfaceInUse interface_in(std::string_view line);
}  // namespace nccl_log

// The output of one process, with NCCL_DEBUG=INFO and the subsystems INIT, BOOTSTRAP, ENV, NET and GRAPH.
NcclRoute read_nccl_route(std::string_view log);

// The time within which NCCL reports a peer that does not answer. Zero if it would retry for over five minutes.
std::chrono::seconds time_to_outlast_retries(const NcclRoute& route);

}  // namespace peermem
