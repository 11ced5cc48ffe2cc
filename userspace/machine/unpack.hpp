#pragma once

#include <stdexcept>
#include <string>

namespace peermem {

// The content is not what it should be.
class Malformed : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Undoes xz, zstd or gzip, going by the content and not the name; other bytes come back unchanged.
// Throws Malformed if the stream is damaged or would grow past `limit`.
std::string unpack(std::string bytes, size_t limit);

}  // namespace peermem
