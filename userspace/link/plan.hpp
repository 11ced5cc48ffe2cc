#pragma once

// Which ports of two machines are cabled to each other, and what to give them.

#include "link/messages.hpp"

namespace peermem {

struct LinkEndPlan {
    LinkSetting setting;
    // Every rail's RDMA device, in the same order at both ends. Rails that already have addresses are included.
    std::vector<std::string> nics;
    // The ports, subnets and settings that are left alone, each with its reason.
    std::vector<std::string> notes;
};

struct LinkPlan {
    std::array<LinkEndPlan, 2> ends;
    // At least one port received a probe from the other machine.
    bool is_connected = false;
    bool is_behind_a_switch = false;

    [[nodiscard]] bool changes_something() const { return !ends[0].setting.ports.empty(); }
};

// Throws Error if no private subnet is free.
LinkPlan plan_link(const std::array<LinkSurvey, 2>& surveys);

}  // namespace peermem
