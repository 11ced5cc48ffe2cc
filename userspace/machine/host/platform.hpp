#pragma once

// The kind of machine, which changes the meaning of many facts.

#include "findings/remedies.hpp"
#include "machine/host/job_settings.hpp"
#include "machine/pci/pci.hpp"

namespace peermem {

struct Platform {
    // On a GB10: its GPU's address, or "GB10" where PCI shows no GPU.
    std::optional<std::string> gb10;
    bool is_virtual = false;
    bool is_container = false;
    bool is_ubuntu = false;

    bool has_smmu = false;
    std::string product;
    std::string host_name;

    [[nodiscard]] SystemKind system() const {
        return {.is_container = is_container, .is_ubuntu = is_ubuntu, .has_smmu = has_smmu};
    }
};

std::optional<std::string> gb10_among(const std::vector<PciFunction>& functions);
std::optional<std::string> find_gb10(const fs::path& root);
Platform read_platform(const fs::path& root, const Environment& environment);

}  // namespace peermem
