#pragma once

#include "install/link/messages.hpp"
#include "os/files.hpp"

namespace peermem {

inline constexpr const char* nccl_conf = "/etc/nccl.conf";

// All but the arrivals. Throws Error.
LinkSurvey survey_this_machine();

// For a few seconds, sends frames with one token from every port that has a carrier, and listens for the other.
std::vector<Arrival> probe_cables(const std::vector<LinkPort>& ports, const std::string& own_token,
                                  const std::string& peer_token);

fs::path interface_directory(const std::string& interface);
bool is_administratively_up(const std::string& interface);

}  // namespace peermem
