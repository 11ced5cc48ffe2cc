#include "os/decompress.hpp"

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

class Xz : public Unpacker {
public:
    Xz() { start(); }
    ~Xz() override { lzma_end(&stream_); }

    size_t step(std::string_view& input, std::span<char> output) override {
        stream_.next_in = reinterpret_cast<const uint8_t*>(input.data());
        stream_.avail_in = input.size();
        stream_.next_out = reinterpret_cast<uint8_t*>(output.data());
        stream_.avail_out = output.size();
        while (stream_.avail_out == output.size() && !(at_an_end_ && stream_.avail_in == 0)) {
            if (std::exchange(at_an_end_, false)) {
                start();
            }
            const lzma_ret result = lzma_code(&stream_, LZMA_RUN);
            at_an_end_ = result == LZMA_STREAM_END;
            if (result != LZMA_OK && result != LZMA_BUF_ERROR && !at_an_end_) {
                fail();
            }
            if (stream_.avail_in == 0) {
                break;
            }
        }
        input.remove_prefix(input.size() - stream_.avail_in);
        return output.size() - stream_.avail_out;
    }

private:
    void start() {
        constexpr uint64_t decoder_memory = uint64_t{256} << 20;
        if (lzma_stream_decoder(&stream_, decoder_memory, 0) != LZMA_OK) {
            throw std::bad_alloc();
        }
    }

    lzma_stream stream_ = LZMA_STREAM_INIT;
};

class Zstd : public Unpacker {
public:
    size_t step(std::string_view& input, std::span<char> output) override {
        if (!stream_) {
            throw std::bad_alloc();
        }
        ZSTD_inBuffer source{input.data(), input.size(), 0};
        ZSTD_outBuffer target{output.data(), output.size(), 0};
        while (target.pos == 0 && !(at_an_end_ && source.pos == source.size)) {
            const size_t pending = ZSTD_decompressStream(stream_.get(), &target, &source);
            if (ZSTD_isError(pending) != 0) {
                fail();
            }
            at_an_end_ = pending == 0;
            if (source.pos == source.size) {
                break;
            }
        }
        input.remove_prefix(source.pos);
        return target.pos;
    }

private:
    Handle<ZSTD_DStream, ZSTD_freeDStream> stream_{ZSTD_createDStream()};
};

class Gzip : public Unpacker {
public:
    Gzip() {
        constexpr int expect_gzip_header = 16;
        if (inflateInit2(&stream_, MAX_WBITS + expect_gzip_header) != Z_OK) {
            throw std::bad_alloc();
        }
    }
    ~Gzip() override { inflateEnd(&stream_); }

    size_t step(std::string_view& input, std::span<char> output) override {
        const auto offered = static_cast<uInt>(std::min<size_t>(input.size(), UINT32_MAX));
        stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
        stream_.avail_in = offered;
        stream_.next_out = reinterpret_cast<Bytef*>(output.data());
        stream_.avail_out = static_cast<uInt>(output.size());
        while (stream_.avail_out == output.size() && !(at_an_end_ && stream_.avail_in == 0)) {
            // Rotated logs are often several packed files, one after the other.
            if (at_an_end_) {
                inflateReset(&stream_);
            }
            const int result = inflate(&stream_, Z_NO_FLUSH);
            at_an_end_ = result == Z_STREAM_END;
            if (result != Z_OK && result != Z_BUF_ERROR && !at_an_end_) {
                fail();
            }
            if (stream_.avail_in == 0) {
                break;
            }
        }
        input.remove_prefix(offered - stream_.avail_in);
        return output.size() - stream_.avail_out;
    }

private:
    z_stream stream_{};
};

}  // namespace

std::unique_ptr<Unpacker> Unpacker::for_start(std::string_view bytes) {
    if (bytes.starts_with("\3757zXZ\0"sv)) {
        return std::make_unique<Xz>();
    }
    if (bytes.starts_with("\x28\xb5\x2f\xfd")) {
        return std::make_unique<Zstd>();
    }
    return bytes.starts_with("\x1f\x8b") ? std::make_unique<Gzip>() : nullptr;
}

void Unpacker::fail() {
    throw Malformed("its packed data is cut short or damaged");
}

void Unpacker::require_end() const {
    if (!at_an_end_) {
        fail();
    }
}

std::string unpack(std::string bytes, size_t limit) {
    const auto unpacker = Unpacker::for_start(bytes);
    if (!unpacker) {
        return bytes;
    }
    std::string output;
    std::array<char, size_t{64} << 10> block;
    std::string_view input = bytes;
    while (const size_t count = unpacker->step(input, block)) {
        if (count > limit - output.size()) {
            throw Malformed("it unpacks to more than the limit of " + std::to_string(limit >> 20) + " MiB");
        }
        output.append(block.data(), count);
    }
    unpacker->require_end();
    return output;
}

}  // namespace peermem
