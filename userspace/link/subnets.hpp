#pragma once

// The subnets that a rail can get. Each is a /24, named by its first address.

#include "link/messages.hpp"

namespace peermem {

// In order of preference.
const std::vector<IpAddress>& candidate_subnets();
IpAddress link_subnet_of(IpAddress address);

bool overlaps_a_route(const LinkSurvey& survey, const IpAddress& subnet);
// A rail in that subnet would cut the machine off from this host. Null if there is none.
const KnownHost* known_host_in(const LinkSurvey& survey, const IpAddress& subnet);

}  // namespace peermem
