#include "os/printable.hpp"

#include <algorithm>

#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// Zero if the text does not start with a visible character.
size_t visible_bytes(std::string_view text) {
    if (static_cast<unsigned char>(text[0]) < 0x80) {
        return text[0] >= ' ' && text[0] <= '~' ? 1 : 0;
    }
    static const Regex visible(R"([\p{L}\p{M}\p{N}\p{P}\p{S}])", Regex::Encoding::utf8);
    constexpr size_t max_character_bytes = 4;
    const auto character = visible.match_at_start(text.substr(0, max_character_bytes));
    return character ? character->text().size() : 0;
}

}  // namespace

std::string printable(std::string_view text) {
    std::string safe;
    while (!text.empty()) {
        const size_t length = visible_bytes(text);
        if (length > 0) {
            safe.append(text.substr(0, length));
        } else {
            safe.append("\\x").append(hex(text.substr(0, 1)));
        }
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return safe;
}

size_t display_width(std::string_view text) {
    return static_cast<size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

}  // namespace peermem
