#pragma once

#include <functional>
#include <string>

#include "os/deadline.hpp"
#include "os/decompress.hpp"

namespace peermem {

using TextSink = std::function<void(std::string_view)>;

// Undoes what packers, editors, terminals and forums do to text: gzip, xz, zstd, a byte order mark,
// UTF-16, CRLF, colour codes, no-break spaces and curly quotes. It holds only a block at a time, and
// throws Malformed for binary data and for a decompression bomb.
class PlainText {
public:
    explicit PlainText(TextSink sink) : sink_(std::move(sink)) {}

    void add(std::string_view bytes);
    void finish();

private:
    enum class Encoding { undecided, bytes, little_endian, big_endian };

    void unpack(std::string_view bytes);
    void decode(std::string_view bytes, bool is_last);
    void decide_encoding();
    void clean(std::string_view text, bool is_last);

    TextSink sink_;
    bool knows_packing_ = false;
    std::unique_ptr<Unpacker> unpacker_;
    uint64_t packed_bytes_ = 0;
    uint64_t unpacked_bytes_ = 0;
    Encoding encoding_ = Encoding::undecided;
    // What each stage could not yet deal with.
    std::string start_;
    std::string undecoded_;
    std::string uncleaned_;
    std::string cleaned_;
};

// Reads a file or a pipe, with - for standard input. Throws Error, also for the sink's Malformed.
void stream_pasted(const std::string& name, uint64_t limit, const Deadline& deadline, const TextSink& sink);
std::string read_pasted(const std::string& name, size_t limit, const Deadline& deadline);

}  // namespace peermem
