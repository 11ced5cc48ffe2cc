#pragma once

#include "rules/rule.hpp"

namespace peermem {

// The comparison of nodes uses these findings too. `others` is as in "7 comparable rails".
Finding slower_port(const std::string& label, double gbps, double usual_gbps, const std::string& others);
Finding other_firmware(const std::string& device, const std::string& firmware, const std::string& usual,
                       const std::string& others);

}  // namespace peermem
