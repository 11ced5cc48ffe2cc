#pragma once

// Facts that only the worker can collect, because they need calls into libibverbs or CUDA.

#include <bit>
#include <string>
#include <vector>

#include "machine/pci/pci.hpp"

namespace peermem {

enum class ProbeState { not_asked, answered, library_missing, failed, timed_out };
constexpr auto names_of(ProbeState /*tag*/) {
    return std::array{"not-asked", "answered", "library-missing", "failed", "timed-out"};
}

enum class PortState { inaccessible, unsupported, down, no_address, ready };
constexpr auto names_of(PortState /*tag*/) {
    return std::array{"inaccessible", "unsupported", "down", "no-address", "ready"};
}

constexpr bool is_rdma_mtu(unsigned mtu) {
    return std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096;
}

// The queue pairs of a whole adapter.
struct QueuePairUse {
    uint64_t in_use = 0;
    uint64_t limit = 0;
};

struct Port {
    std::string device;
    uint8_t number = 1;
    PortState state = PortState::inaccessible;
    // The address that was chosen, or why the port is not ready.
    std::string detail;
    // The active RDMA MTU, or zero if it is unknown.
    uint16_t mtu = 0;
    // Whether the adapter's driver registers a dma-buf.
    bool takes_dma_buf = false;
    // The second PCI function through which a ConnectX-8 reaches a GPU directly.
    std::optional<PciAddress> data_direct{};
    // The total rate of a bond, or a virtual function's rate limit. Zero if the driver does not report it.
    double effective_gbps = 0;
    // The port passes NCCL's and UCX's dma-buf test, but registration fails because it lacks on-demand paging.
    bool lacks_paging = false;
    // Absent if the kernel does not count them.
    std::optional<QueuePairUse> queue_pairs{};

    [[nodiscard]] std::string label() const { return device + ":" + std::to_string(number); }
};

// The reasons why a port is not ready, shared by the libibverbs and the sysfs readers.
namespace port_problem {

inline constexpr const char* other_transport = "it is neither InfiniBand nor RoCE";
inline constexpr const char* no_subnet_manager = "the link is up, but no subnet manager has configured it";
inline constexpr const char* no_link = "it has no link";
inline constexpr const char* no_gid = "its GID table is empty";
inline constexpr const char* foreign_gids = "all of its GIDs belong to other network namespaces";
inline constexpr const char* no_partition = "it is not a full member of any partition";

}  // namespace port_problem

struct Gpu {
    PciAddress address;
    int ordinal = 0;
    std::string name;
    bool integrated = false;
    bool supports_rdma = false;
    bool supports_dma_buf = false;
    unsigned other_users = 0;
    // GPUDirect RDMA also works for memory from cuMemCreate.
    bool supports_vmm_rdma = true;

    [[nodiscard]] bool has_gpudirect() const { return supports_rdma && !integrated; }
};

template <class Item>
struct Probe {
    ProbeState state = ProbeState::not_asked;
    std::string problem;
    std::vector<Item> items;
};

}  // namespace peermem
