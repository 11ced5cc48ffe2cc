#pragma once

// Reads logs and snapshots from files, directories and archives, compressed or not. Nothing is extracted to disk.

#include <vector>

#include "input/decompress.hpp"
#include "os/deadline.hpp"

namespace peermem {

// Receives one file's decompressed bytes. Throwing BinaryData skips a file that is in a directory or an archive.
using FileVisitor = std::function<void(const std::string& name, const ByteSource& bytes)>;

class InputWalker {
public:
    static constexpr size_t max_entries = 65536;

    InputWalker(FileVisitor visit, uint64_t max_file_bytes, const Deadline& deadline)
        : visit_(std::move(visit)), max_file_bytes_(max_file_bytes), deadline_(deadline) {}

    // `name` is a file, a pipe, a directory, or - for standard input. Throws Error, also in place of Malformed.
    void walk(const std::string& name);
    // Throws Malformed.
    void walk_bytes(const std::string& name, const ByteSource& source);

    // The first few files in directories that could not be read, each with the reason.
    [[nodiscard]] const std::vector<std::pair<std::string, std::string>>& unread() const { return unread_; }

private:
    class Expansion;

    void walk_file(const std::string& name);
    void walk_directory(const std::string& name, size_t depth);
    void walk_stream(const std::string& name, const ByteSource& source, size_t depth, Expansion& expansion);
    void count_entry(const std::string& container);

    FileVisitor visit_;
    uint64_t max_file_bytes_;
    Deadline deadline_;
    size_t entries_ = 0;
    std::vector<std::pair<std::string, std::string>> unread_;
};

// One file as plain text. Throws Error.
std::string read_text_file(const std::string& name, size_t limit, const Deadline& deadline);

}  // namespace peermem
