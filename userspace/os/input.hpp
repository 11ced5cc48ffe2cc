#pragma once

// Reads logs and snapshots as users save and paste them.

#include "os/deadline.hpp"
#include "os/decompress.hpp"

namespace peermem {

// Decompresses, and undoes what editors, terminals and forums do to text: byte order marks, CRLF, colour codes,
// no-break spaces and curly quotes. NUL bytes are dropped, which is all that the ASCII in a UTF-16 file needs.
// It holds one block at a time, and throws Malformed for binary data, an endless line and a decompression bomb.
void stream_text(const ByteSource& source, const ByteSink& sink);

// The same from a file or a pipe, with - for standard input. Throws Error, also for the sink's Malformed.
void stream_text_file(const std::string& name, uint64_t limit, const Deadline& deadline, const ByteSink& sink);
std::string read_text_file(const std::string& name, size_t limit, const Deadline& deadline);

}  // namespace peermem
