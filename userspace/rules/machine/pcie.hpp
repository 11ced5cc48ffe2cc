#pragma once

#include "rules/rule.hpp"

namespace peermem {

// Links, distance, the IOMMU and BAR1, only on the pairs' own paths.
Findings check_pcie_paths(const Facts& facts);
// Devices that have fallen off the bus.
Findings check_unresponsive(const Facts& facts);

}  // namespace peermem
