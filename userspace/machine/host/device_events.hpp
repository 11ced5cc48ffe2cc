#pragma once

// What the kernel has logged about GPUs, adapters, PCIe and their drivers.

#include "machine/host/kernel_log.hpp"
#include "machine/pci/pci.hpp"

namespace peermem {

enum class DeviceEventKind {
    xid,
    adapter_fatal,
    adapter_recovered,
    adapter_stalled,
    adapter_firmware_error,
    pcie_fatal,
    invalid_context,
    gpu_init_failed
};
constexpr auto names_of(DeviceEventKind /*tag*/) {
    return std::array{"xid",        "adapter-fatal",   "adapter-recovered", "adapter-stalled", "adapter-firmware-error",
                      "pcie-fatal", "invalid-context", "gpu-init-failed"};
}

struct DeviceEvent {
    DeviceEventKind kind = DeviceEventKind::xid;
    // Absent if the message names no device.
    std::optional<PciAddress> device;
    unsigned xid = 0;
    uint64_t count = 0;
    // The latest record. The process name and id are removed from an Xid.
    KernelRecord last;
};

// Returns one event for each device, kind and Xid. An adapter's recovery replaces its earlier faults.
std::vector<DeviceEvent> device_events(const std::vector<KernelRecord>& records);

// These events are kept for the machine as a whole, and not for each device.
enum class KernelEventKind { slot_power, keys_exhausted, duplicate_symbol, client_blocked };
constexpr auto names_of(KernelEventKind /*tag*/) {
    return std::array{"slot-power", "keys-exhausted", "duplicate-symbol", "client-blocked"};
}

struct KernelEvent {
    KernelEventKind kind = KernelEventKind::slot_power;
    KernelRecord record;
};

// The last record of each kind.
std::vector<KernelEvent> notable_events(const std::vector<KernelRecord>& records);

}  // namespace peermem
