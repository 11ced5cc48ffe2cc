#pragma once

#include <functional>
#include <string>

#include "os/error.hpp"

namespace peermem {

// Returns the next block, which stays valid until the next call. An empty one is the end.
using ByteSource = std::function<std::string_view()>;
using ByteSink = std::function<void(std::string_view)>;

// Undoes gzip, xz or zstd a block at a time, and passes other data through. Throws Malformed, and whatever the
// source and the sink throw.
void decompress(const ByteSource& source, const ByteSink& sink);
// Also throws Malformed past `limit`.
std::string decompress(std::string_view bytes, size_t limit);

}  // namespace peermem
