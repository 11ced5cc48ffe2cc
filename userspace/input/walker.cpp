#include "input/walker.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "input/plain_text.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

namespace fs = std::filesystem;

constexpr size_t block_bytes = size_t{128} << 10;
constexpr size_t max_directory_depth = 32;
constexpr size_t max_archive_depth = 3;

// A log that was truncated while open for writing starts with a hole, which libarchive mistakes for an empty tar.
ByteSource without_leading_nuls(ByteSource source) {
    return [source = std::move(source), has_begun = false]() mutable {
        constexpr uint64_t max_hole_bytes = uint64_t{1} << 30;
        std::string_view block = source();
        for (uint64_t skipped = 0; !has_begun; block = source()) {
            const size_t nuls = length_before<[](auto byte) { return byte != '\0'; }>(block);
            skipped += nuls;
            if (skipped > max_hole_bytes || (block.empty() && skipped > 0)) {
                throw BinaryData();
            }
            if (nuls < block.size() || block.empty()) {
                has_begun = true;
                return block.substr(nuls);
            }
        }
        return block;
    };
}

// Returns the error, if any, as text to append to the file's name.
std::optional<std::string> error_from(const std::function<void()>& read) {
    try {
        read();
    } catch (const std::system_error& error) {
        const bool is_late = error.code() == std::errc::stream_timeout;
        return " cannot be read: " + (is_late ? "reading it timed out" : error.code().message());
    } catch (const Malformed& error) {
        return std::string(" cannot be used: ") + error.what();
    }
    return std::nullopt;
}

}  // namespace

// Guards against decompression bombs, at each level of archives within archives.
class InputWalker::Expansion {
public:
    ByteSource counted(const ByteSource& source) {
        return [this, &source] {
            const std::string_view block = source();
            bytes_read_ += block.size();
            return block;
        };
    }

    std::string_view limited(std::string_view block, size_t level) {
        constexpr uint64_t always_allowed = uint64_t{64} << 20;
        constexpr uint64_t max_ratio = 500;
        if ((bytes_produced_.at(level) += block.size()) > std::max(always_allowed, max_ratio * bytes_read_)) {
            throw Malformed(
                "it decompresses to more than the limit of 64 MiB and 500 times its size; decompress it first");
        }
        return block;
    }

private:
    uint64_t bytes_read_ = 0;
    std::array<uint64_t, 2 * (max_archive_depth + 1)> bytes_produced_{};
};

void InputWalker::walk(const std::string& name) {
    const auto problem = error_from([&] {
        std::error_code ignored;
        name != "-" && fs::is_directory(name, ignored) ? walk_directory(name, 0) : walk_file(name);
    });
    if (problem) {
        throw Error(ExitCode::usage, name + *problem,
                    "give a text file or only its relevant part, or - for standard input");
    }
}

void InputWalker::walk_bytes(const std::string& name, const ByteSource& source) {
    Expansion expansion;
    walk_stream(name, expansion.counted(source), 0, expansion);
}

void InputWalker::walk_file(const std::string& name) {
    const Fd file(name == "-" ? dup(STDIN_FILENO) : open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) {
        throw_errno("opening");
    }
    std::vector<char> block(block_bytes);
    walk_bytes(name, [&] { return std::string_view(block.data(), read_some(file.get(), block, deadline_)); });
}

void InputWalker::count_entry(const std::string& container) {
    if (++entries_ > max_entries) {
        throw Error(ExitCode::usage,
                    fmt::format("with {}, the input exceeds the limit of {} files", container, max_entries),
                    "give only the logs of the job in question");
    }
}

void InputWalker::walk_directory(const std::string& name, size_t depth) {
    if (depth == max_directory_depth) {
        throw Malformed(fmt::format("it is nested deeper than the limit of {} directories", max_directory_depth));
    }
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(name)) {
        count_entry(name);
        names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    for (const auto& each : names) {
        const fs::path path = fs::path(name) / each;
        const auto problem = error_from([&] {
            try {
                // Skip pipes, devices and files in /proc, which have no size: reading can block or have side effects.
                if (fs::is_directory(fs::symlink_status(path))) {
                    walk_directory(path, depth + 1);
                } else if (fs::is_regular_file(path) && fs::file_size(path) > 0) {
                    walk_file(path);
                }
            } catch (const BinaryData&) {
                return;
            }
        });
        if (problem && deadline_.expired()) {
            throw Malformed("reading it timed out");
        }
        if (constexpr size_t max_named = 8; problem && unread_.size() < max_named) {
            unread_.emplace_back(path, *problem);
        }
    }
}

void InputWalker::walk_stream(const std::string& name, const ByteSource& source, size_t depth, Expansion& expansion) {
    ArchiveReader decompressor(source, ArchiveReader::Formats::compressed);
    decompressor.next_member();
    uint64_t size = 0;
    const ByteSource decompressed = [&] {
        const std::string_view block = expansion.limited(decompressor.read(), 2 * depth);
        if ((size += block.size()) > max_file_bytes_) {
            throw Malformed("it is too large; the limit is " + size_text(max_file_bytes_));
        }
        if (deadline_.expired()) {
            throw Malformed("reading it timed out");
        }
        return block;
    };
    ArchiveReader reader(without_leading_nuls(decompressed), ArchiveReader::Formats::archives);
    const ByteSource content = [&] { return expansion.limited(reader.read(), 2 * depth + 1); };
    auto member = reader.next_member();
    if (!member || !reader.is_archive()) {
        visit_(name, content);
        return;
    }
    if (depth == max_archive_depth) {
        throw Malformed(fmt::format("its archives are nested deeper than the limit of {}", max_archive_depth));
    }
    for (; member; member = reader.next_member()) {
        constexpr size_t max_name_bytes = 256;
        count_entry(name);
        try {
            walk_stream(name + "/" + member->substr(0, max_name_bytes), content, depth + 1, expansion);
        } catch (const BinaryData&) {  // NOLINT(bugprone-empty-catch): bundles hold programs and dumps too.
        }
        // Read the rest here, because libarchive would skip it without applying the limits.
        while (!content().empty()) {
        }
    }
}

std::string read_text_file(const std::string& name, size_t limit, const Deadline& deadline) {
    if (std::error_code ignored; name != "-" && fs::is_directory(name, ignored)) {
        throw Error(ExitCode::usage, name + " is a directory", "give the file itself");
    }
    std::string text;
    const auto keep = [&](const std::string& found, const ByteSource& bytes) {
        if (found != name) {
            throw Error(ExitCode::usage, name + " is an archive", "give the file itself");
        }
        stream_plain_text(bytes, [&](std::string_view piece) { text += piece; });
    };
    InputWalker(keep, limit, deadline).walk(name);
    return text;
}

}  // namespace peermem
