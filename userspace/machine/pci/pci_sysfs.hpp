#pragma once

#include "machine/pci/pci.hpp"
#include "os/files.hpp"

namespace peermem {

fs::path pci_directory(const fs::path& root, const PciAddress& address);
// The PCI function that a device's directory in sysfs lies under.
std::optional<PciAddress> pci_function_above(const fs::path& device);

// Every function with only its ids and its driver. This asks no device.
std::vector<PciFunction> list_pci_functions(const fs::path& root);
// GPUs, adapters, what VFIO has, the functions in `also`, and the bridges above them. Throws Malformed.
PciTree read_pci_tree(const fs::path& root, const std::vector<PciAddress>& also);

}  // namespace peermem
