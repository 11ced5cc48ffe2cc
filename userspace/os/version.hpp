#pragma once

#include <string_view>

namespace peermem {

extern const std::string_view version;
// The version and a hash of the sources. Compilers, flags and processors do not change it.
extern const std::string_view build_id;

}  // namespace peermem
