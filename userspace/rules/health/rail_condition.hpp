#pragma once

// Whether each rail works. The findings, the count for --expect and the list of what was examined all start here.

#include "rules/rule.hpp"

namespace peermem {

struct RailCondition {
    // The port's label. For a rail without a port, the name that it goes by.
    std::string label;
    // What --expect nics=N counts.
    std::string device;
    // Absent if the rail works.
    std::optional<Finding> finding{};
    // Why a rail that does not work is not at fault. Absent if it works or is dead.
    std::optional<Omission> omission{};
    // For --expect, it counts as a rail that works.
    bool is_present = false;

    [[nodiscard]] bool is_dead() const { return finding && !omission; }
};

// One for each selected rail.
std::vector<RailCondition> rail_conditions(const Facts& facts);
// The RDMA devices that --expect nics=N counts. Like the count of GPUs, it does not depend on --gpu.
std::vector<std::string> present_rails(const Facts& facts);

// For findings that rest on what an earlier check has seen.
Remedy forget_the_history();

}  // namespace peermem
