#pragma once

#include <string>

#include "os/error.hpp"

namespace peermem {

// Undoes xz, zstd or gzip, going by the content and not the name; other bytes come back unchanged.
// Throws Malformed if the stream is damaged or would grow past `limit`.
std::string unpack(std::string bytes, size_t limit);

}  // namespace peermem
