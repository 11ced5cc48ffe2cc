#include "logs/pasted.hpp"

#include <fcntl.h>

#include <algorithm>

#include "machine/unpack.hpp"
#include "os/files.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// All that we look for is ASCII, so any other character only has to stay one.
std::string from_utf16(std::string_view bytes) {
    const size_t low = bytes[0] == '\xff' ? 0 : 1;
    std::string text;
    for (size_t i = 2; i + 1 < bytes.size(); i += 2) {
        const char letter = bytes[i + low];
        const bool narrow = bytes[i + 1 - low] == 0;
        text += narrow && (letter & 0x80) == 0 ? letter : (narrow && letter == '\xa0' ? ' ' : '?');
    }
    return text;
}

void drop_decoration(std::string& text) {
    constexpr std::string_view colour_code = "\x1b[";
    constexpr std::string_view no_break_space = "\xc2\xa0";
    size_t kept = 0;
    for (std::string_view rest = text; !rest.empty();) {
        if (rest.starts_with(colour_code)) {
            rest.remove_prefix(std::min(rest.find_first_not_of("0123456789;?", colour_code.size()), rest.size() - 1) +
                               1);
        } else if (rest.starts_with(no_break_space)) {
            rest.remove_prefix(no_break_space.size());
            text[kept++] = ' ';
        } else {
            text[kept++] = rest[0] == '\r' && !rest.starts_with("\r\n") ? '\n' : rest[0];
            rest.remove_prefix(1);
        }
    }
    text.resize(kept);
}

}  // namespace

std::string plain_text(std::string bytes, size_t limit) {
    std::string text = unpack(std::move(bytes), limit);
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
        text = from_utf16(text);
    } else if (text.starts_with("\xef\xbb\xbf")) {
        text.erase(0, 3);
    }
    // A stray NUL is common in logs.
    constexpr size_t most_nuls = 16;
    const auto start = std::string_view(text).substr(0, 4096);
    if (static_cast<size_t>(std::count(start.begin(), start.end(), '\0')) > most_nuls) {
        throw Malformed("it is binary data, not text");
    }
    drop_decoration(text);
    return text;
}

std::string read_pasted(const std::string& name, size_t limit, const Deadline& deadline) {
    const Fd file(name == "-" ? dup(STDIN_FILENO) : open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    try {
        if (!file) {
            throw_errno("opening");
        }
        return plain_text(read_all(file.get(), limit, deadline), limit);
    } catch (const std::system_error& error) {
        throw Error(ExitCode::usage, name + " cannot be read: " + error.what(),
                    "give a text file of at most " + size_text(limit));
    } catch (const Malformed& error) {
        throw Error(ExitCode::usage, name + " cannot be used: " + error.what(), "give a text file");
    }
}

}  // namespace peermem
