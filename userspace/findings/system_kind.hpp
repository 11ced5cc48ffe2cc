#pragma once

#include "os/enum_names.hpp"

namespace peermem {

// `rhel` stands for all that use dnf and grubby, such as Rocky Linux.
enum class Distribution { unknown, debian, ubuntu, rhel, other };
constexpr auto names_of(Distribution /*tag*/) {
    return std::array{"unknown", "debian", "ubuntu", "rhel", "other"};
}

// `docker` stands for all that take its options, and for those that are not known.
enum class Container { none, docker, apptainer, pod };
constexpr auto names_of(Container /*tag*/) {
    return std::array{"none", "docker", "apptainer", "pod"};
}

// What decides how a remedy is worded. The defaults serve where the system is not known.
struct SystemKind {
    // Of the kernel's machine, and of the files that the program runs in. They differ only in a container.
    Distribution host = Distribution::unknown;
    Distribution image = Distribution::unknown;
    Container container = Container::none;
    // Arm's IOMMU takes other boot parameters.
    bool has_smmu = false;
    // These run their driver from a container, and the host's module files say nothing about it.
    bool has_gpu_operator = false;
    bool has_network_operator = false;

    [[nodiscard]] bool has_operator() const { return has_gpu_operator || has_network_operator; }
};

}  // namespace peermem
