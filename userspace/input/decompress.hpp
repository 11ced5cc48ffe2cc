#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "os/error.hpp"
#include "os/handle.hpp"

namespace peermem {

// Returns the next block, which stays valid until the next call. An empty block marks the end.
using ByteSource = std::function<std::string_view()>;
using ByteSink = std::function<void(std::string_view)>;

// Reads a stream through libarchive, a block at a time. Data in any other format is one member without a name.
// Throws Malformed, and whatever the source throws.
class ArchiveReader : Immovable {
public:
    // Either gzip, bzip2, xz and zstd, or tar and zip.
    enum class Formats { compressed, archives };

    ArchiveReader(ByteSource source, Formats formats);
    ~ArchiveReader();

    // Moves to the next member, and returns its name. Directories and links are members without data.
    std::optional<std::string> next_member();
    [[nodiscard]] bool is_archive() const;
    // Returns the member's next block. An empty block marks the end.
    std::string_view read();

private:
    struct State;
    std::unique_ptr<State> state_;
};

// Returns uncompressed data unchanged. Throws Malformed if the data is corrupt or expands beyond `limit`.
std::string decompress(std::string_view bytes, size_t limit);

}  // namespace peermem
