#pragma once

#include "link/messages.hpp"
#include "os/files.hpp"

namespace peermem {

inline constexpr const char* nccl_conf = "/etc/nccl.conf";
// The start of the names of our files in /etc/netplan and /etc/sysctl.d.
inline constexpr const char* own_file_prefix = "90-peermem-";

// Fills in everything except the arrivals. Throws Error.
LinkSurvey survey_this_machine();

// For a few seconds, sends frames with one token from every port that has a carrier, and listens for the other.
std::vector<Arrival> probe_cables(const std::vector<LinkPort>& ports, const std::string& own_token,
                                  const std::string& peer_token);

}  // namespace peermem
