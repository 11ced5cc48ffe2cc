#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The redirecting bridges on the pairs' paths, without those whose design needs ACS on.
std::vector<PciAddress> bridges_to_clear(const Snapshot& snapshot, const Pairs& pairs);
std::string acs_boot_parameter(const std::vector<PciAddress>& bridges);
// As in "ReqRedir+ CmpltRedir+".
std::string acs_bits_text(uint16_t control);

}  // namespace peermem
