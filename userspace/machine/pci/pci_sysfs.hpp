#pragma once

#include "machine/pci/pci.hpp"
#include "os/files.hpp"

namespace peermem {

fs::path pci_directory(const fs::path& root, const PciAddress& address);
// The PCI function that a device's directory in sysfs lies under.
std::optional<PciAddress> pci_function_above(const fs::path& device);

// Lists every function with only its ids and its driver, without accessing any device.
std::vector<PciFunction> list_pci_functions(const fs::path& root);
// Reads GPUs, adapters, functions bound to VFIO, the functions in `also`, and their bridges. Throws Malformed.
PciTree read_pci_tree(const fs::path& root, const std::vector<PciAddress>& also);

}  // namespace peermem
