#pragma once

// What the user asked of a check.

#include "findings/finding.hpp"
#include "machine/snapshot.hpp"
#include "transfer/result.hpp"

namespace peermem {

struct Ignored {
    Id id;
    // Empty means every subject.
    std::string subject{};
};

// The flags for fleets, which change how findings count.
struct Policy {
    std::vector<Ignored> ignored;
    bool warnings_fail = false;
};

struct CheckOptions {
    bool passive = false;
    bool load = true;
    std::vector<Path> required;
    // By either path.
    bool requires_gpudirect = false;
    // Empty means all. A GPU is named by its CUDA ordinal or its PCI address.
    std::vector<std::string> gpus;
    std::vector<std::string> nics;
    unsigned expected_gpus = 0;
    unsigned expected_nics = 0;
    Policy policy;

    [[nodiscard]] bool insists_on(Path path) const;
    [[nodiscard]] bool selects(const Gpu& gpu) const;
    [[nodiscard]] bool selects(const std::string& nic) const;
};

bool names_gpu(const std::string& name, const Gpu& gpu);
// Without an answer from CUDA, NVIDIA's functions on the PCI bus stand in.
std::vector<Gpu> known_gpus(const Snapshot& snapshot);
// Of those that CUDA listed.
std::vector<Gpu> selected_gpus(const Snapshot& snapshot, const CheckOptions& options);
std::vector<Port> selected_ports(const Snapshot& snapshot, const CheckOptions& options);
std::vector<Port> ready_ports(const Snapshot& snapshot, const CheckOptions& options);

}  // namespace peermem
