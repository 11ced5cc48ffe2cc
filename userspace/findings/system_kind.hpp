#pragma once

#include "os/enum_names.hpp"

namespace peermem {

// `rhel` covers all distributions that use dnf and grubby, such as Rocky Linux.
enum class Distribution { unknown, debian, ubuntu, rhel, other };
constexpr auto names_of(Distribution /*tag*/) {
    return std::array{"unknown", "debian", "ubuntu", "rhel", "other"};
}

// `docker` covers all runtimes that accept Docker's options, and unknown runtimes.
enum class Container { none, docker, apptainer, pod };
constexpr auto names_of(Container /*tag*/) {
    return std::array{"none", "docker", "apptainer", "pod"};
}

// The properties of a system that affect the wording of remedies. The defaults describe an unknown system.
struct SystemKind {
    // The distributions of the host and of this process's root file system. They differ only in a container.
    Distribution host = Distribution::unknown;
    Distribution image = Distribution::unknown;
    Container container = Container::none;
    // Arm's IOMMU has its own boot parameters.
    bool has_smmu = false;
    // An operator runs its driver from a container, so the host's module files do not describe that driver.
    bool has_gpu_operator = false;
    bool has_network_operator = false;

    [[nodiscard]] bool has_operator() const { return has_gpu_operator || has_network_operator; }
};

}  // namespace peermem
