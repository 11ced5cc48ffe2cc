#include "os/decompress.hpp"

#include <archive.h>

#include <exception>
#include <utility>

#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// An exception must not unwind through libarchive, so it is kept until the library has returned.
struct Input {
    const ByteSource& source;
    std::exception_ptr failure{};

    static la_ssize_t read(archive* /*reader*/, void* self, const void** block) {
        auto& input = *static_cast<Input*>(self);
        try {
            const std::string_view bytes = input.source();
            *block = bytes.data();
            return static_cast<la_ssize_t>(bytes.size());
        } catch (...) {
            input.failure = std::current_exception();
            return ARCHIVE_FATAL;
        }
    }

    // False at the end of the data.
    [[nodiscard]] bool check(int status) const {
        if (failure) {
            std::rethrow_exception(failure);
        }
        if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
            throw Malformed("its compressed data is truncated or corrupt");
        }
        return status == ARCHIVE_OK;
    }
};

}  // namespace

void decompress(const ByteSource& source, const ByteSink& sink) {
    Input input{source};
    const Handle<archive, archive_read_free> reader(archive_read_new());
    // Any other status means that libarchive would start an external program for that format.
    for (const auto enable :
         {archive_read_support_filter_gzip, archive_read_support_filter_xz, archive_read_support_filter_zstd,
          archive_read_support_format_raw, archive_read_support_format_empty}) {
        if (!reader || enable(reader.get()) != ARCHIVE_OK) {
            throw std::runtime_error("this libarchive cannot decompress gzip, xz and zstd by itself");
        }
    }
    archive_entry* entry = nullptr;
    if (!input.check(archive_read_open(reader.get(), &input, nullptr, Input::read, nullptr)) ||
        !input.check(archive_read_next_header(reader.get(), &entry))) {
        return;
    }
    const void* block = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    while (input.check(archive_read_data_block(reader.get(), &block, &size, &offset))) {
        sink({static_cast<const char*>(block), size});
    }
}

std::string decompress(std::string_view bytes, size_t limit) {
    std::string output;
    decompress([&] { return std::exchange(bytes, {}); },
               [&](std::string_view block) {
                   if (block.size() > limit - output.size()) {
                       throw Malformed("it decompresses to more than the limit of " + size_text(limit));
                   }
                   output.append(block);
               });
    return output;
}

}  // namespace peermem
