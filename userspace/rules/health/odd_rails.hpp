#pragma once

#include <map>

#include "rules/rule.hpp"

namespace peermem {

// The comparison of nodes uses these findings too. `others` is as in "7 comparable rails".
Finding slower_port(const std::string& label, double gbps, double usual_gbps, const std::string& others);
Finding other_firmware(const std::string& device, const std::string& firmware, const std::string& usual,
                       const std::string& others);

// A tie goes to the greatest value, since a later version is more likely the intended one.
template <class Value>
Value most_common(const std::vector<Value>& values) {
    std::map<Value, size_t> counts;
    std::pair<size_t, Value> best{};
    for (const auto& value : values) {
        best = std::max(best, std::pair(++counts[value], value));
    }
    return best.second;
}

}  // namespace peermem
