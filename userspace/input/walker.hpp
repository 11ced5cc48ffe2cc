#pragma once

// Reads logs and snapshots as users have them: compressed, and in directories and archives. Nothing is extracted.

#include <vector>

#include "input/decompress.hpp"
#include "os/deadline.hpp"

namespace peermem {

// It gets the decompressed bytes of one file. If it throws BinaryData, a file in a directory or an archive is skipped.
using FileVisitor = std::function<void(const std::string& name, const ByteSource& bytes)>;

class InputWalker {
public:
    static constexpr size_t max_entries = 65536;

    InputWalker(FileVisitor visit, uint64_t max_file_bytes, const Deadline& deadline)
        : visit_(std::move(visit)), max_file_bytes_(max_file_bytes), deadline_(deadline) {}

    // A file, a pipe or a directory, with - for standard input. Throws Error, also for the visitor's Malformed.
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
