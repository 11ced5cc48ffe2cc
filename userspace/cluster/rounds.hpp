#pragma once

#include "cluster/launcher.hpp"
#include "cluster/members.hpp"
#include "cluster/schedule.hpp"
#include "transfer/lanes.hpp"

namespace peermem {

struct RoundSetting {
    const std::vector<Member>& members;
    Allocation allocation;
    // One step, out. Each pair runs it both ways, on all rails at once.
    const Workload& workload;
    const Side& side;
};

// Plays this rank's part, if it has one, and returns the readings of all pairs. Throws RankLost and Malformed.
std::vector<Reading> play_round(const Round& round, const RoundSetting& setting, Launcher& launcher,
                                const Deadline& deadline);

}  // namespace peermem
