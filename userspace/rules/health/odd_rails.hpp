#pragma once

// A rail that is worse than its like, or than the user expects.

#include "rules/rule.hpp"

namespace peermem {

// Ports that are down, slow, or have another P_Key or firmware.
Findings check_odd_rails(const Facts& facts);
Findings check_bonds(const Facts& facts);
// A GPU that has lost the adapter on its switch.
Findings check_missing_adapters(const Facts& facts);
Findings check_expected_rate(const Facts& facts);

// The comparison of nodes uses the same words. `others` is as in "7 comparable rails".
Finding slower_port(const std::string& label, double gbps, double usual_gbps, const std::string& others);
Finding other_firmware(const std::string& device, const std::string& firmware, const std::string& usual,
                       const std::string& others);

}  // namespace peermem
