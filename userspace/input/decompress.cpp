#include "input/decompress.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <exception>
#include <utility>
#include <vector>

#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {

struct ArchiveReader::State {
    ByteSource source;
    Formats formats;
    Handle<archive, archive_read_free> reader{archive_read_new()};
    // An exception must not unwind through libarchive, so it is kept until the library has returned.
    std::exception_ptr failure{};
    bool is_in_member = false;

    static la_ssize_t read(archive* /*reader*/, void* self, const void** block) {
        auto& state = *static_cast<State*>(self);
        try {
            const std::string_view bytes = state.source();
            *block = bytes.data();
            return static_cast<la_ssize_t>(bytes.size());
        } catch (...) {
            state.failure = std::current_exception();
            return ARCHIVE_FATAL;
        }
    }

    // Returns false at the end of the data.
    [[nodiscard]] bool check(int status) const {
        if (failure) {
            std::rethrow_exception(failure);
        }
        if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
            throw Malformed(formats == Formats::compressed ? "its compressed data is truncated or corrupt"
                                                           : "the archive is truncated, corrupt or encrypted");
        }
        return status == ARCHIVE_OK;
    }
};

ArchiveReader::ArchiveReader(ByteSource source, Formats formats)
    : state_(std::make_unique<State>(State{std::move(source), formats})) {
    std::vector features{archive_read_support_format_raw, archive_read_support_format_empty};
    if (formats == Formats::compressed) {
        features.insert(features.end(), {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                                         archive_read_support_filter_xz, archive_read_support_filter_zstd});
    } else {
        features.insert(features.end(), {archive_read_support_format_tar, archive_read_support_format_zip_streamable});
    }
    for (const auto enable : features) {
        // Any other status means that libarchive would start an external program for that format.
        if (!state_->reader || enable(state_->reader.get()) != ARCHIVE_OK) {
            throw std::runtime_error("this libarchive cannot decompress gzip, bzip2, xz and zstd by itself");
        }
    }
    std::ignore = state_->check(archive_read_open(state_->reader.get(), state_.get(), nullptr, State::read, nullptr));
}

ArchiveReader::~ArchiveReader() = default;

std::optional<std::string> ArchiveReader::next_member() {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(state_->reader.get(), &entry);
    // ARCHIVE_WARN means that the locale cannot represent the member's name.
    state_->is_in_member = state_->check(status == ARCHIVE_WARN ? ARCHIVE_OK : status);
    if (!state_->is_in_member) {
        return std::nullopt;
    }
    const char* name = archive_entry_pathname(entry);
    return name != nullptr ? name : "?";
}

bool ArchiveReader::is_archive() const {
    return archive_format(state_->reader.get()) != ARCHIVE_FORMAT_RAW;
}

std::string_view ArchiveReader::read() {
    const void* block = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    while (state_->is_in_member && size == 0) {
        state_->is_in_member = state_->check(archive_read_data_block(state_->reader.get(), &block, &size, &offset));
    }
    return state_->is_in_member ? std::string_view(static_cast<const char*>(block), size) : std::string_view();
}

std::string decompress(std::string_view bytes, size_t limit) {
    ArchiveReader reader([&] { return std::exchange(bytes, {}); }, ArchiveReader::Formats::compressed);
    reader.next_member();
    std::string output;
    for (std::string_view block; !(block = reader.read()).empty();) {
        if (block.size() > limit - output.size()) {
            throw Malformed("it decompresses to more than the limit of " + size_text(limit));
        }
        output.append(block);
    }
    return output;
}

}  // namespace peermem
