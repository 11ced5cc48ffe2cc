#pragma once

#include "machine/devices.hpp"
#include "machine/module_tree.hpp"
#include "machine/running_kernel.hpp"
#include "machine/settings.hpp"
#include "machine/survey.hpp"

namespace peermem {

// Everything that the rules may know about a machine, as plain data.
struct Snapshot {
    RunningKernel running;
    // Absent in a container without /lib/modules.
    std::optional<ModuleTree> tree;
    // The newest installed kernel, if that is not the running one.
    std::optional<ModuleTree> next_tree;
    // Looked up only where no file on disk answers the question.
    std::optional<bool> running_has_peer_api;

    std::vector<PciGpu> pci_gpus;
    std::vector<RdmaDevice> rdma_devices;
    Survey<Gpu> gpus;
    Survey<Port> ports;

    Settings settings;
    bool is_ubuntu = false;
    bool may_load_modules = false;
    // Absent when this process may lock any amount.
    std::optional<uint64_t> memlock_limit;
};

// Leaves the two surveys to the worker.
Snapshot read_snapshot(const fs::path& root);
// Only a check needs this, and reading a GPU driver takes time.
void read_next_kernel(const fs::path& root, Snapshot& snapshot);
// After loading or unloading.
void refresh_running_kernel(const fs::path& root, Snapshot& snapshot);

}  // namespace peermem
