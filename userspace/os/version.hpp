#pragma once

#include <string_view>

namespace peermem {

extern const std::string_view version;

}  // namespace peermem
