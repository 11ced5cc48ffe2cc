#include "explain/matcher.hpp"

#include <cerrno>
#include <cstring>

#include "explain/prefix.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t stride = 4;
constexpr unsigned slot_bits = 15;

uint32_t gram_at(const char* text) {
    uint32_t gram = 0;
    std::memcpy(&gram, text, sizeof(gram));
    return gram;
}

size_t slot_of(uint32_t gram) {
    return gram * 0x9e3779b1U >> (32 - slot_bits);
}

std::string_view rest_of_line(std::string_view text, size_t reach) {
    text = text.substr(0, reach);
    return text.substr(0, text.find('\n'));
}

int errno_in(std::string_view text) {
    static constexpr std::array<std::pair<std::string_view, int>, 12> texts{
        {{"Bad address", EFAULT},
         {"Cannot allocate memory", ENOMEM},
         {"Invalid argument", EINVAL},
         {"Operation not supported", EOPNOTSUPP},
         {"No data available", ENODATA},
         {"No such device", ENODEV},
         {"Connection timed out", ETIMEDOUT},
         {"Network is unreachable", ENETUNREACH},
         {"No route to host", EHOSTUNREACH},
         {"Connection refused", ECONNREFUSED},
         {"Software caused connection abort", ECONNABORTED},
         {"Operation not permitted", EPERM}}};
    constexpr size_t reach = 60;
    std::pair<size_t, int> nearest{npos, 0};
    for (const auto& [words, number] : texts) {
        nearest = std::min(nearest, {rest_of_line(text, reach + words.size()).find(words), number});
    }
    return nearest.second;
}

void skip_whitespace(std::string_view& text) {
    constexpr size_t reach = 240;
    const size_t min_left = text.size() - std::min(text.size(), reach);
    while (text.size() > min_left && contains(" \t\n", text.substr(0, 1))) {
        // In a log that was flattened onto one line, a prefix can follow any blank.
        text = without_prefix(text.substr(1));
    }
}

std::optional<double> take_number(std::string_view& text, bool is_hex) {
    constexpr size_t max_length = 24;
    text.remove_prefix(std::min(text.substr(0, max_length * 2).find_first_not_of(" \t"), text.size()));
    auto digits = text.substr(0, max_length);
    digits = digits.substr(0, digits.find_first_not_of(is_hex ? "0123456789abcdefx" : "0123456789."));
    digits.remove_suffix(digits.ends_with('.') ? 1 : 0);
    text.remove_prefix(digits.size());
    const auto whole = is_hex ? parse_number<uint32_t>(digits, 16) : std::nullopt;
    return is_hex ? (whole ? std::optional<double>(*whole) : std::nullopt) : parse_decimal(digits);
}

// Moves `text` on to where `literal` must stand.
bool follow_mark(char mark, std::string_view literal, std::string_view& text, std::optional<double>& number) {
    if (mark == '*' || mark == '^') {
        const size_t at = (mark == '*' ? rest_of_line(text, 120 + literal.size()) : text.substr(0, 240)).find(literal);
        text.remove_prefix(at == npos ? 0 : at);
        return at != npos;
    }
    if (mark == '~') {
        skip_whitespace(text);
        return true;
    }
    number = mark == '%' ? errno_in(text) : take_number(text, mark == '@');
    return number.has_value();
}

}  // namespace

std::optional<Match> match(const Signature& signature, std::string_view text) {
    Match found{text.size(), {static_cast<double>(signature.number), 0}};
    size_t numbers = 0;
    std::string_view pattern = signature.pattern;
    for (char mark = '\0';; mark = pattern[0], pattern.remove_prefix(1)) {
        const auto literal = pattern.substr(0, pattern.find_first_of(pattern_marks));
        std::optional<double> number;
        if ((mark != '\0' && !follow_mark(mark, literal, text, number)) || !text.starts_with(literal)) {
            return std::nullopt;
        }
        if (number) {
            found.numbers.at(numbers++) = *number;
        }
        text.remove_prefix(literal.size());
        pattern.remove_prefix(literal.size());
        if (pattern.empty()) {
            found.length -= text.size();
            return found;
        }
    }
}

Prefilter::Prefilter() : slots_(size_t{1} << slot_bits) {
    for (const auto& signature : signatures()) {
        const auto literal = signature.pattern.substr(0, signature.pattern.find_first_of(pattern_marks));
        for (size_t offset = 0; offset < stride; ++offset) {
            const uint32_t gram = gram_at(&literal[offset]);
            uint16_t& slot = slots_[slot_of(gram)];
            if (slot == 0) {
                buckets_.emplace_back();
                slot = static_cast<uint16_t>(buckets_.size());
            }
            buckets_[slot - 1U].push_back({&signature, literal, gram, offset});
        }
    }
}

void Prefilter::find(std::string_view text, size_t from, size_t to,
                     const std::function<void(const Signature&, size_t)>& found) const {
    const uint16_t* slots = slots_.data();
    const size_t end = std::min(to + stride - 1, text.size() - std::min(text.size(), sizeof(uint32_t) - 1));
    for (size_t at = from; at < end; at += stride) {
        const uint32_t gram = gram_at(&text[at]);
        const uint16_t slot = slots[slot_of(gram)];
        if (slot == 0) {
            continue;
        }
        for (const auto& [signature, literal, its_gram, offset] : buckets_[slot - 1U]) {
            if (its_gram == gram && at >= from + offset && at - offset < to &&
                text.substr(at - offset).starts_with(literal)) {
                found(*signature, at - offset);
            }
        }
    }
}

}  // namespace peermem
