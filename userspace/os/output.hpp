#pragma once

// Where a report goes.

#include "os/files.hpp"

namespace peermem {

// Standard output if `name` is empty or -. A regular file is replaced in one step, also behind a link; a
// descriptor that we were given, as in /dev/stdout, is written in place. Throws std::system_error.
void write_output(const std::string& name, std::string_view text, const Deadline& deadline);

// Whether writing to `output` would replace `input`, for which - is standard input.
bool would_replace(const std::string& output, const std::string& input);

// Otherwise the first files that we open would take the place of the streams that are closed.
void reserve_standard_streams();

}  // namespace peermem
