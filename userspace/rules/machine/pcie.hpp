#pragma once

#include "topology/pairing.hpp"

namespace peermem {

// ACS, links, distance, the IOMMU and BAR1, for the pairs' own paths alone.
Findings check_pcie(const Snapshot& snapshot, const Pairs& pairs);

}  // namespace peermem
