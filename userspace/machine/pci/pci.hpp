#pragma once

// PCI functions as plain data, whether they came from sysfs, from lspci or from a snapshot.

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "os/enum_names.hpp"

namespace peermem {

class PciAddress {
public:
    // Accepts the spellings of sysfs, CUDA, nvidia-smi and lspci.
    static std::optional<PciAddress> parse(std::string_view text);

    [[nodiscard]] const std::string& text() const { return text_; }
    // Without the function number, as in 0000:17:00.
    [[nodiscard]] std::string slot() const { return text_.substr(0, text_.find('.')); }
    // As in 0000:17.
    [[nodiscard]] std::string bus() const { return text_.substr(0, text_.rfind(':')); }
    [[nodiscard]] std::string domain() const { return text_.substr(0, text_.find(':')); }
    auto operator<=>(const PciAddress&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.

private:
    std::string text_;
};

// Zero in either field means that it is not known.
struct Link {
    uint8_t generation = 0;
    uint8_t width = 0;

    // From "16GT/s" or "16.0 GT/s PCIe".
    static uint8_t generation_of(std::string_view speed);

    [[nodiscard]] bool known() const { return generation > 0 && width > 0; }
    // In one direction, after line coding.
    [[nodiscard]] double gbps() const;
    [[nodiscard]] std::string text() const;
    bool operator==(const Link&) const = default;
};

enum class PortKind { unknown, endpoint, root_port, upstream, downstream, other };
constexpr auto names_of(PortKind /*tag*/) {
    return std::array{"unknown", "endpoint", "root-port", "upstream", "downstream", "other"};
}

enum class AcsState { unreadable, absent, present };
constexpr auto names_of(AcsState /*tag*/) {
    return std::array{"unreadable", "absent", "present"};
}

namespace acs {

// As lspci calls them, from bit 0.
inline constexpr std::array bit_names{"SrcValid",    "TransBlk",   "ReqRedir",   "CmpltRedir",
                                      "UpstreamFwd", "EgressCtrl", "DirectTrans"};
inline constexpr uint16_t blocks_translated = 0x02;
inline constexpr uint16_t direct_translated = 0x40;
// The bits that Linux itself counts as sending peer traffic to the root complex.
inline constexpr uint16_t redirects = 0x2c;

}  // namespace acs

namespace pci_id {

inline constexpr uint16_t nvidia = 0x10de;
inline constexpr uint16_t mellanox = 0x15b3;
inline constexpr uint16_t broadcom_lsi = 0x1000;
inline constexpr uint16_t gb10 = 0x2e12;
inline constexpr uint16_t data_direct = 0x2100;

inline constexpr uint16_t ethernet_class = 0x0200;
inline constexpr uint16_t infiniband_class = 0x0207;
inline constexpr uint16_t old_infiniband_class = 0x0c06;
inline constexpr uint16_t display_class = 0x0300;
inline constexpr uint16_t bridge_class = 0x0604;

}  // namespace pci_id

// The kernel's AER counts since boot, without the non-fatal Unsupported Request errors that driver probing causes.
struct PcieErrors {
    uint64_t correctable = 0;
    uint64_t nonfatal = 0;
    uint64_t fatal = 0;

    bool operator==(const PcieErrors&) const = default;
};

struct PciFunction {
    PciAddress address;
    // The bridge above it. Absent on a root bus.
    std::optional<PciAddress> parent;
    uint16_t vendor = 0;
    uint16_t device = 0;
    // The subsystem vendor id, then the subsystem device id. Read only to distinguish the levels of a PEX chip.
    uint32_t subsystem = 0;
    // Base class and subclass.
    uint16_t class_code = 0;
    // The model name. Only lspci provides it.
    std::string name;
    std::string driver;
    std::optional<uint16_t> numa_node;
    // The type of its IOMMU group's domain, such as DMA or identity. Empty if none, or unknown.
    std::string iommu_domain;

    // False if the function has fallen off the bus and reads as all ones.
    bool responds = true;
    PortKind kind = PortKind::unknown;
    Link link_capable;
    Link link_now;
    uint16_t max_payload = 0;
    AcsState acs = AcsState::unreadable;
    uint16_t acs_control = 0;
    bool ats_enabled = false;
    // The current and the maximum size of a GPU's BAR1. Zero if unknown.
    uint64_t bar1_bytes = 0;
    uint64_t bar1_largest = 0;
    // Absent without AER.
    std::optional<PcieErrors> errors;

    [[nodiscard]] bool is_gpu() const {
        return vendor == pci_id::nvidia && (class_code & 0xff00) == pci_id::display_class;
    }
    [[nodiscard]] bool is_gb10() const { return is_gpu() && device == pci_id::gb10; }
    // Other vendors' RoCE adapters are recognised only once their driver has created an RDMA device.
    [[nodiscard]] bool is_adapter() const;
    [[nodiscard]] bool is_data_direct() const { return vendor == pci_id::mellanox && device == pci_id::data_direct; }
    [[nodiscard]] bool is_given_to_vfio() const { return driver.find("vfio") != std::string::npos; }
    [[nodiscard]] bool redirects() const { return acs == AcsState::present && (acs_control & acs::redirects) != 0; }
    bool operator==(const PciFunction&) const = default;
};

// From the function on the root bus down to a device. Points into a PciTree.
using PciRoute = std::vector<const PciFunction*>;

class PciTree {
public:
    static constexpr size_t max_functions = 65536;
    // Pairing compares every GPU with every adapter.
    static constexpr size_t max_gpus = 256;
    static constexpr size_t max_adapters = 4096;

    PciTree() = default;
    // Throws Malformed for a loop, an address given twice, a missing parent or an exceeded limit.
    explicit PciTree(std::vector<PciFunction> functions);

    // Ordered by address.
    [[nodiscard]] const std::vector<PciFunction>& functions() const { return functions_; }
    [[nodiscard]] std::vector<const PciFunction*> matching(bool (PciFunction::*holds)() const) const;
    [[nodiscard]] const PciFunction* find(const PciAddress& address) const;
    // Empty for an unknown address.
    [[nodiscard]] PciRoute route_to(const PciAddress& address) const;

private:
    std::vector<PciFunction> functions_;
};

}  // namespace peermem
