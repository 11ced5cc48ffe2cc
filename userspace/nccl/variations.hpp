#pragma once

// The settings that are varied to find out why a job fails.

#include "nccl/job.hpp"

namespace peermem {

// The variations that are relevant to the first attempt's failure, ordered by the bandwidth that they cost.
std::vector<Variation> variations_of_settings(const NcclJob& job);
Variation only_tcp(const NcclJob& job);

// For each node, the name of its adapter on that rail.
using CommonRail = std::vector<std::string>;
std::vector<CommonRail> common_rails(const NcclJob& job);
Variation only_rails(const std::vector<CommonRail>& rails);

// As in "NCCL_NET=Socket", with the first node's value.
std::string setting_text(const Variation& variation);

}  // namespace peermem
