#pragma once

#include "machine/host/kernel_log.hpp"
#include "machine/host/platform.hpp"
#include "machine/host/privileges.hpp"
#include "machine/host/proof_record.hpp"
#include "machine/host/settings.hpp"
#include "machine/modules/module_tree.hpp"
#include "machine/modules/running_kernel.hpp"
#include "machine/net/network.hpp"
#include "machine/net/rdma_devices.hpp"
#include "machine/probe.hpp"
#include "os/deadline.hpp"

namespace peermem {

// What is read by asking devices.
struct Devices {
    PciTree pci;
    std::vector<RdmaDevice> rdma;
    // Reading them did not finish, so both are empty.
    bool timed_out = false;
    // The file whose read did not return, if that is known.
    std::string stalled_file{};

    [[nodiscard]] const RdmaDevice* find(const std::string& name) const;
    [[nodiscard]] const RdmaPort* find(const Port& port) const;
};

// Everything that the rules may know about a machine, as plain data.
struct Snapshot {
    RunningKernel running;
    // Absent in a container without /lib/modules.
    std::optional<ModuleTree> tree;
    // The newest installed kernel, if that is not the running one.
    std::optional<ModuleTree> next_tree;
    // Looked up only where no file on disk answers the question.
    std::optional<bool> running_has_peer_api;
    Settings settings;
    ProofRecord proofs;
    Platform platform;
    Privileges privileges;

    Devices devices;
    Network network;
    JobSettings job;
    std::vector<KernelEvent> kernel_events;

    Probe<Gpu> gpus;
    Probe<Port> ports;
};

// Only what loading a module needs. This asks no device.
Snapshot read_module_state(const fs::path& root);
// All but the two probes, which are the worker's; for a copied tree sysfs stands in for that of the ports.
// Throws Malformed, and Error if the time runs out.
Snapshot read_snapshot(const fs::path& root, const Deadline& deadline);
// After loading or unloading.
void refresh_running_kernel(const fs::path& root, Snapshot& snapshot);

}  // namespace peermem
