#pragma once

#include <memory>
#include <span>
#include <string>

#include "os/error.hpp"

namespace peermem {

// Undoes xz, zstd or gzip a piece at a time. Everything here throws Malformed.
class Unpacker {
public:
    // Null if these first bytes are of none of them.
    static std::unique_ptr<Unpacker> for_start(std::string_view bytes);

    Unpacker() = default;
    Unpacker(const Unpacker&) = delete;
    Unpacker& operator=(const Unpacker&) = delete;
    virtual ~Unpacker() = default;

    // Takes from `input`, and returns how much it has put into `output`. Zero once it needs more input.
    virtual size_t step(std::string_view& input, std::span<char> output) = 0;
    // To be called when there is no more input.
    void require_end() const;

protected:
    [[noreturn]] static void fail();
    bool at_an_end_ = false;
};

// Bytes that are not packed come back as they are. Throws Malformed, also past `limit`.
std::string unpack(std::string bytes, size_t limit);

}  // namespace peermem
