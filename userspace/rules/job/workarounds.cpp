#include "rules/job/workarounds.hpp"

#include "os/text.hpp"

namespace peermem {
namespace {

struct Workaround {
    std::string_view variable;
    // The values that turn the feature off, separated by commas. Empty if any change counts.
    std::string_view values;
    Id id;
    const char* subject;
    const char* summary;
};

constexpr const char* without_peer_to_peer =
    "The job works only with peer-to-peer access between a node's GPUs turned off. Suspect ACS on the bridges between "
    "them, and then IOMMU translation.";
constexpr const char* only_over_tcp =
    "The job works only over TCP, so RDMA packets do not get through. Likely causes, in order: an adapter that "
    "does not reach the peer; a wrong GID index; the switch.";

constexpr Workaround workarounds[]{
    {"NCCL_NET_GDR_LEVEL", "0,LOC", Id::p2p_path_blocked, "GPUDirect",
     "The job works only with GPUDirect turned off. Suspect ACS between GPU and adapter, and then IOMMU "
     "translation."},
    {"NCCL_P2P_DISABLE", "1", Id::p2p_path_blocked, "P2P", without_peer_to_peer},
    {"NCCL_P2P_LEVEL", "0,LOC,NVL", Id::p2p_path_blocked, "P2P", without_peer_to_peer},
    {"NCCL_DMABUF_ENABLE", "0", Id::dma_buf_unavailable, "dma-buf", "The job works only without dma-buf."},
    {"NCCL_CUMEM_ENABLE", "0", Id::vmm_allocation, "NCCL_CUMEM_ENABLE",
     "The job works only if NCCL does not allocate its buffers with cuMemCreate."},
    {"NCCL_IB_DISABLE", "1", Id::roce_unreachable, "RDMA", only_over_tcp},
    {"NCCL_NET", "Socket", Id::roce_unreachable, "RDMA", only_over_tcp},
    {"NCCL_NVLS_ENABLE", "0", Id::nvlink_fabric_unready, "NVLS",
     "The job works only without NVLink SHARP (NVLS). That points to Fabric Manager, not to the network."},
    {"NCCL_MNNVL_ENABLE", "0", Id::nvlink_fabric_unready, "IMEX",
     "The job works only without NVLink between nodes. That points to IMEX, not to the network."},
    {"NCCL_SHM_DISABLE", "1", Id::shm_too_small, "/dev/shm",
     "The job works only without shared memory. /dev/shm is too small, or the ranks do not share it."},
    {"NCCL_SOCKET_IFNAME", "", Id::socket_ifname_wrong, "NCCL_SOCKET_IFNAME",
     "The job works only if NCCL starts on another network interface."},
    {"NCCL_IB_GID_INDEX", "", Id::gid_index_wrong, "NCCL_IB_GID_INDEX",
     "The job works only with a different GID index."},
    {"NCCL_IB_HCA", "", Id::hca_selection_wrong, "NCCL_IB_HCA",
     "The job works only on other adapters, so one of the original adapters does not reach its peer."},
};

}  // namespace

std::optional<Finding> fault_implied_by_workaround(std::string_view variable, std::string_view value) {
    const auto* found = find_first(workarounds, [&](const Workaround& it) { return it.variable == variable; });
    if (found == nullptr || (!found->values.empty() && !contains(split(found->values, ','), value))) {
        return std::nullopt;
    }
    return Finding(found->id, found->subject).with_summary(found->summary);
}

}  // namespace peermem
