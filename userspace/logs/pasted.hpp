#pragma once

#include <string>

#include "os/deadline.hpp"

namespace peermem {

// Undoes what packers, editors and terminals do to text: gzip, xz, zstd, a byte order mark, UTF-16,
// colour codes and no-break spaces. Throws Malformed for binary data, or past `limit`.
std::string plain_text(std::string bytes, size_t limit);

// The same for a file or a pipe, with - for standard input. Throws Error.
std::string read_pasted(const std::string& name, size_t limit, const Deadline& deadline);

}  // namespace peermem
