#pragma once

// GPUs and adapters as sysfs shows them. Nothing read here asks a device, so none of it can hang.

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "os/files.hpp"

namespace peermem {

class PciAddress {
public:
    // Accepts the spellings of sysfs, CUDA, nvidia-smi and lspci.
    static std::optional<PciAddress> parse(std::string_view text);

    [[nodiscard]] const std::string& text() const { return text_; }
    auto operator<=>(const PciAddress&) const = default;

private:
    std::string text_;
};

// The root complex and the bridges above a device, then the device.
using PciRoute = std::vector<std::string>;

struct PciGpu {
    PciAddress address;
    uint16_t device_id = 0;
    PciRoute route;

    [[nodiscard]] bool is_gb10() const;
};

struct RdmaDevice {
    std::string name;
    // Empty for a software device.
    PciRoute route;
    // Whether this process may open its node in /dev/infiniband.
    bool accessible = false;
};

std::vector<PciGpu> read_gpus(const fs::path& root);
std::vector<RdmaDevice> read_rdma_devices(const fs::path& root);
bool is_gb10_machine(const std::vector<PciGpu>& gpus);

}  // namespace peermem
