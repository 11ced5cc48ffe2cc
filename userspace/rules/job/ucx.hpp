#pragma once

#include "rules/rule.hpp"

namespace peermem {

// UCX_TLS names this transport itself, as one to use.
bool ucx_is_told_to_use(const JobSettings& job, std::string_view transport);

}  // namespace peermem
