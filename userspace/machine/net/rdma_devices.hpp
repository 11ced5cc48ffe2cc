#pragma once

// RDMA devices as sysfs shows them, to any process and in a copied tree.

#include "machine/net/ip_address.hpp"
#include "machine/pci/pci.hpp"
#include "os/files.hpp"

namespace peermem {

enum class GidKind { infiniband, roce_v1, roce_v2 };
constexpr auto names_of(GidKind /*tag*/) {
    return std::array{"infiniband", "roce-v1", "roce-v2"};
}

struct Gid {
    uint8_t index = 0;
    GidKind kind = GidKind::infiniband;
    IpAddress address;
    // The network interface of a RoCE entry.
    std::string interface {};

    // On InfiniBand an empty entry still has the subnet's prefix. On RoCE 2001:db8:a:b:: is one end of a /127 link.
    [[nodiscard]] bool is_empty() const {
        return kind == GidKind::infiniband ? !address.has_interface_id() : address.is_unset();
    }
};

struct RdmaPort {
    uint8_t number = 1;
    // In sysfs's words: ACTIVE, INIT, DOWN; and LinkUp, Polling, Disabled.
    std::string state;
    std::string physical_state;
    bool is_ethernet = false;
    double gbps = 0;
    // Only the entries in use. Absent if the table could not be read.
    std::optional<std::vector<Gid>> gids;
    bool lacks_full_membership = false;

    // The one that its GIDs name, or empty.
    [[nodiscard]] std::string interface() const;
};

struct RdmaDevice {
    std::string name;
    // Absent for a software device.
    std::optional<PciAddress> pci;
    // Whether this process may open its node in /dev/infiniband.
    bool accessible = false;
    // False for iWARP, EFA and the like.
    bool speaks_infiniband = true;
    std::vector<RdmaPort> ports{};
};

// Reading a port asks the adapter's firmware, so this can block. Throws Malformed.
std::vector<RdmaDevice> read_rdma_devices(const fs::path& root);

}  // namespace peermem
