#include "machine/unpack.hpp"

#include <lzma.h>
#include <zstd.h>

#include <array>
#include <string_view>

#define ZLIB_CONST
#include <zlib.h>

#include "os/handle.hpp"

namespace peermem {
namespace {

using namespace std::string_view_literals;

using Block = std::array<uint8_t, size_t{64} << 10>;

struct Step {
    size_t produced;
    bool finished;
    bool failed;
};

template <class Decode>
std::string drain(const std::string& format, size_t limit, Decode decode) {
    std::string output;
    Block block;
    while (true) {
        const Step step = decode(block);
        if (step.failed) {
            throw Malformed("its " + format + " data is cut short or damaged");
        }
        if (step.produced > limit - output.size()) {
            throw Malformed("it unpacks to more than the limit of " + std::to_string(limit >> 20) + " MiB");
        }
        output.append(reinterpret_cast<const char*>(block.data()), step.produced);
        if (step.finished) {
            return output;
        }
    }
}

std::string unpack_xz(std::string_view input, size_t limit) {
    constexpr uint64_t decoder_memory = uint64_t{256} << 20;
    lzma_stream stream = LZMA_STREAM_INIT;
    if (lzma_stream_decoder(&stream, decoder_memory, 0) != LZMA_OK) {
        throw std::bad_alloc();
    }
    const Handle<lzma_stream, lzma_end> owner(&stream);
    stream.next_in = reinterpret_cast<const uint8_t*>(input.data());
    stream.avail_in = input.size();
    return drain("xz", limit, [&](Block& block) {
        stream.next_out = block.data();
        stream.avail_out = block.size();
        const lzma_ret result = lzma_code(&stream, LZMA_FINISH);
        const bool finished = result == LZMA_STREAM_END;
        return Step{block.size() - stream.avail_out, finished, !finished && result != LZMA_OK};
    });
}

std::string unpack_zstd(std::string_view input, size_t limit) {
    const Handle<ZSTD_DStream, ZSTD_freeDStream> stream(ZSTD_createDStream());
    if (!stream) {
        throw std::bad_alloc();
    }
    ZSTD_inBuffer source{input.data(), input.size(), 0};
    return drain("zstd", limit, [&](Block& block) {
        ZSTD_outBuffer target{block.data(), block.size(), 0};
        const size_t pending = ZSTD_decompressStream(stream.get(), &target, &source);
        const bool starved = pending != 0 && target.pos == 0 && source.pos == source.size;
        return Step{target.pos, pending == 0, ZSTD_isError(pending) != 0 || starved};
    });
}

std::string unpack_gzip(std::string_view input, size_t limit) {
    constexpr int expect_gzip_header = 16;
    z_stream stream{};
    if (inflateInit2(&stream, MAX_WBITS + expect_gzip_header) != Z_OK) {
        throw std::bad_alloc();
    }
    const Handle<z_stream, inflateEnd> owner(&stream);
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(input.size());
    return drain("gzip", limit, [&](Block& block) {
        stream.next_out = block.data();
        stream.avail_out = static_cast<uInt>(block.size());
        const int result = inflate(&stream, Z_NO_FLUSH);
        const bool finished = result == Z_STREAM_END;
        return Step{block.size() - stream.avail_out, finished, !finished && result != Z_OK};
    });
}

}  // namespace

std::string unpack(std::string bytes, size_t limit) {
    if (bytes.starts_with("\3757zXZ\0"sv)) {
        return unpack_xz(bytes, limit);
    }
    if (bytes.starts_with("\x28\xb5\x2f\xfd")) {
        return unpack_zstd(bytes, limit);
    }
    if (bytes.starts_with("\x1f\x8b")) {
        return unpack_gzip(bytes, limit);
    }
    return bytes;
}

}  // namespace peermem
