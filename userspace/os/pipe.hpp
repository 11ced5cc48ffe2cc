#pragma once

#include <span>

#include "os/deadline.hpp"

namespace peermem {

// Waits for the next bytes of a file or a pipe. Zero at its end. Throws std::system_error.
size_t read_some(int descriptor, std::span<char> block, const Deadline& deadline);

}  // namespace peermem
