#include "os/input.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "os/handle.hpp"
#include "os/pipe.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr size_t block_bytes = size_t{128} << 10;
constexpr size_t sample_bytes = 4096;
constexpr size_t max_decoration = 64;

// Sixteen bytes at a time, since most blocks have nothing to clean.
size_t plain_length(std::string_view text) {
    using Vector [[gnu::aligned(1), gnu::may_alias]] = signed char __attribute__((vector_size(16)));
    static_assert(alignof(Vector) == 1);
    size_t at = 0;
    for (; at + sizeof(Vector) <= text.size(); at += sizeof(Vector)) {
        const Vector bytes = *reinterpret_cast<const Vector*>(&text[at]);
        const auto odd = (bytes < 0) | (bytes == '\x1b') | (bytes == '\r') | (bytes == '`');
        std::array<uint64_t, 2> halves{};
        std::memcpy(halves.data(), &odd, sizeof(halves));
        if ((halves[0] | halves[1]) != 0) {
            break;
        }
    }
    while (at < text.size() && (text[at] & 0x80) == 0 && text[at] != '\x1b' && text[at] != '\r' && text[at] != '`') {
        ++at;
    }
    return at;
}

// Takes one odd thing off the text, and returns what stands for it.
std::string_view undecorate(std::string_view& text) {
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 10> swaps{{{"\r\n", "\n"},
                                                                                          {"\r", "\n"},
                                                                                          {"`", "'"},
                                                                                          {"\xc2\xa0", " "},
                                                                                          {"\xef\xbb\xbf", ""},
                                                                                          {"\xe2\x80\x8b", ""},
                                                                                          {"\xe2\x80\x98", "'"},
                                                                                          {"\xe2\x80\x99", "'"},
                                                                                          {"\xe2\x80\x9c", "\""},
                                                                                          {"\xe2\x80\x9d", "\""}}};
    if (text.starts_with("\x1b[")) {
        const auto code = text.substr(0, max_decoration);
        text.remove_prefix(std::min(code.find_first_not_of("0123456789;?", 2), code.size() - 1) + 1);
        return "";
    }
    for (const auto& [odd, plain] : swaps) {
        if (text.starts_with(odd)) {
            text.remove_prefix(odd.size());
            return plain;
        }
    }
    const auto kept = text.substr(0, 1);
    text.remove_prefix(1);
    return kept;
}

// All that we look for is ASCII, so half of a surrogate pair need not find its other half.
void append_utf8(std::string& text, unsigned unit) {
    const auto add = [&](unsigned byte) { text += static_cast<char>(byte); };
    if (unit < 0x80) {
        add(unit);
        return;
    }
    if (unit < 0x800) {
        add(0xc0 | unit >> 6);
    } else {
        add(0xe0 | unit >> 12);
        add(0x80 | (unit >> 6 & 0x3f));
    }
    add(0x80 | (unit & 0x3f));
}

}  // namespace

void PlainText::add(std::string_view bytes) {
    constexpr size_t max_magic = 6;
    if (knows_packing_) {
        unpack(bytes);
    } else if (start_.append(bytes).size() >= max_magic) {
        knows_packing_ = true;
        unpacker_ = Unpacker::for_start(start_);
        unpack(std::exchange(start_, ""));
    }
}

void PlainText::finish() {
    if (unpacker_) {
        unpacker_->require_end();
    }
    decode(start_, true);
}

void PlainText::unpack(std::string_view bytes) {
    constexpr uint64_t always_allowed = uint64_t{64} << 20;
    constexpr uint64_t max_ratio = 500;
    if (!unpacker_) {
        decode(bytes, false);
        return;
    }
    packed_bytes_ += bytes.size();
    std::vector<char> block(block_bytes);
    while (const size_t count = unpacker_->step(bytes, block)) {
        unpacked_bytes_ += count;
        if (unpacked_bytes_ > std::max(always_allowed, max_ratio * packed_bytes_)) {
            throw Malformed("it unpacks to more than the limit of 64 MiB and 500 times its size; unpack it first");
        }
        decode({block.data(), count}, false);
    }
}

void PlainText::decide_encoding() {
    const auto sample = std::string_view(undecoded_).substr(0, sample_bytes);
    std::array<size_t, 2> nuls{};
    size_t controls = 0;
    for (size_t i = 0; i < sample.size(); ++i) {
        nuls[i % 2] += sample[i] == '\0' ? 1U : 0U;
        controls += static_cast<unsigned char>(sample[i]) < ' ' && !contains("\a\b\t\n\v\f\r\x1b", sample.substr(i, 1))
                        ? 1U
                        : 0U;
    }
    const auto has_nuls_at = [&](size_t half) { return nuls[half] > sample.size() / 3 && nuls[1 - half] == 0; };
    if (sample.starts_with("\xff\xfe") || has_nuls_at(1)) {
        encoding_ = Encoding::little_endian;
    } else if (sample.starts_with("\xfe\xff") || has_nuls_at(0)) {
        encoding_ = Encoding::big_endian;
    } else if (controls > 16 + sample.size() / 32) {
        // A few stray ones are common in logs.
        throw Malformed("it is binary data, not text");
    } else {
        encoding_ = Encoding::bytes;
    }
}

void PlainText::decode(std::string_view bytes, bool is_last) {
    if (encoding_ == Encoding::bytes) {
        clean(bytes, is_last);
        return;
    }
    undecoded_.append(bytes);
    if (encoding_ == Encoding::undecided) {
        if (undecoded_.size() < sample_bytes && !is_last) {
            return;
        }
        decide_encoding();
    }
    std::string text;
    if (encoding_ == Encoding::bytes) {
        text.swap(undecoded_);
    }
    const size_t low = encoding_ == Encoding::little_endian ? 0 : 1;
    for (size_t i = 0; i + 1 < undecoded_.size(); i += 2) {
        const auto byte = [&](size_t at) { return unsigned{static_cast<unsigned char>(undecoded_[at])}; };
        append_utf8(text, byte(i + 1 - low) << 8 | byte(i + low));
    }
    undecoded_.erase(0, undecoded_.size() / 2 * 2);
    clean(text, is_last);
}

void PlainText::clean(std::string_view text, bool is_last) {
    if (uncleaned_.empty() && plain_length(text) == text.size()) {
        sink_(text);
        return;
    }
    std::string_view rest = uncleaned_.append(text);
    cleaned_.clear();
    while (true) {
        const size_t plain = plain_length(rest);
        cleaned_.append(rest.substr(0, plain));
        rest.remove_prefix(plain);
        // Its end may be in the next block.
        if (rest.empty() || (rest.size() < max_decoration && !is_last)) {
            break;
        }
        cleaned_.append(undecorate(rest));
    }
    uncleaned_.erase(0, uncleaned_.size() - rest.size());
    sink_(cleaned_);
}

void stream_pasted(const std::string& name, uint64_t limit, const Deadline& deadline, const TextSink& sink) {
    const Fd file(name == "-" ? dup(STDIN_FILENO) : open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    uint64_t total = 0;
    PlainText text([&](std::string_view piece) {
        if ((total += piece.size()) > limit) {
            throw Malformed("it is too large; the limit is " + size_text(limit));
        }
        if (deadline.expired()) {
            throw Malformed("it did not end before the deadline");
        }
        sink(piece);
    });
    try {
        if (!file) {
            throw_errno("opening");
        }
        std::vector<char> block(block_bytes);
        while (const size_t count = read_some(file.get(), block, deadline)) {
            text.add({block.data(), count});
        }
        text.finish();
    } catch (const std::system_error& error) {
        throw Error(ExitCode::usage, name + " cannot be read: " + error.what(),
                    "give a text file, or - for standard input");
    } catch (const Malformed& error) {
        throw Error(ExitCode::usage, name + " cannot be used: " + error.what(),
                    "give a text file, or the part that matters");
    }
}

std::string read_pasted(const std::string& name, size_t limit, const Deadline& deadline) {
    std::string text;
    stream_pasted(name, limit, deadline, [&](std::string_view piece) { text += piece; });
    return text;
}

}  // namespace peermem
