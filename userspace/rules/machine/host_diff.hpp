#pragma once

// Finds configuration differences between the machines of a job.

#include "rules/run.hpp"

namespace peermem {

struct HostConfig {
    std::string host;
    std::map<std::string, std::string> values;
};

// Versions, limits and settings, as the process that took the snapshot saw them.
HostConfig host_config(std::string host, const Snapshot& snapshot);

// Returns one finding for each setting that differs, with the rarest value first.
Findings check_host_differences(const std::vector<HostConfig>& machines);

}  // namespace peermem
