#pragma once

// What a check will try.

#include "machine/snapshot.hpp"
#include "transfer/result.hpp"

namespace peermem {

struct CheckOptions {
    bool passive = false;
    bool load = true;
    std::vector<Path> required;
    // Empty means all. A GPU is named by its CUDA ordinal or its PCI address.
    std::vector<std::string> gpus;
    std::vector<std::string> nics;
};

struct Plan {
    // Host memory through each port that is used: the control.
    std::vector<Job> controls;
    // Each GPU through its nearest port.
    std::vector<Job> proofs;
    std::vector<Gpu> busy;
};

bool names_gpu(const std::string& name, const Gpu& gpu);
std::vector<Gpu> selected_gpus(const Snapshot& snapshot, const CheckOptions& options);
std::vector<Port> selected_ports(const Snapshot& snapshot, const CheckOptions& options);

Plan make_plan(const Snapshot& snapshot, const CheckOptions& options);
Job control_for(const Job& proof);

// True only if all of the job's transfers ran, and every byte of each was compared.
bool is_proved(const Job& job, const std::vector<TransferResult>& results);

}  // namespace peermem
