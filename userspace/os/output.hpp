#pragma once

// Where a report goes.

#include "os/files.hpp"

namespace peermem {

// True for an empty name and for -.
bool is_standard_output(const std::string& name);

// Throws Error if the file's directory does not exist.
void require_directory_for(const std::string& name);

// A regular file is replaced atomically, even behind a symbolic link. An inherited descriptor, as in /dev/stdout, is
// written in place. No directory is created. Throws Error or std::system_error.
void write_output(const std::string& name, std::string_view text, const Deadline& deadline);

// Whether writing to `output` would replace `input`, for which - is standard input.
bool would_replace(const std::string& output, const std::string& input);

// Opens /dev/null for each closed standard stream, so that no other file gets its descriptor.
void reserve_standard_streams();

}  // namespace peermem
