#include "explain/prefix.hpp"

#include "os/text.hpp"

namespace peermem {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr size_t npos = std::string_view::npos;

// In `shape`, 9 is any digit and ? any character.
bool is_shaped(std::string_view text, std::string_view shape) {
    return text.size() >= shape.size() &&
           std::equal(shape.begin(), shape.end(), text.begin(), [](char wanted, char found) {
               return wanted == '?' || wanted == found || (wanted == '9' && found >= '0' && found <= '9');
           });
}

size_t past(std::string_view text, std::string_view end, size_t from = 0) {
    const size_t at = text.find(end, from);
    return at == npos ? 0 : at + end.size();
}

size_t prefix_length(std::string_view line) {
    constexpr size_t max_length = 160;
    const auto start = line.substr(0, std::min(line.find('\n'), max_length));
    if (start.starts_with("[pod/")) {
        return past(start, "] ");
    }
    if (start.starts_with("[rank") || start.starts_with("[default")) {
        return past(start, "]:");
    }
    if (is_shaped(start, "[9") && contains(start, "]<std")) {
        return past(start, ">:");
    }
    if (start.starts_with('(') && contains(start.substr(0, start.find(')')), "pid=")) {
        return past(start, ") ");
    }
    if (is_shaped(start, "9999-99-99T99:99:99")) {
        return past(start, " ");
    }
    if (constexpr std::string_view journal = "??? ?9 99:99:99 "; is_shaped(start, journal)) {
        return past(start, ": ", journal.size());
    }
    // srun's label, but not a row of lspci's hex dump.
    const size_t label = std::min(start.find_first_not_of(' '), start.size());
    const size_t end = std::min(start.find_first_not_of(digits, label), start.size());
    const bool is_dump = end - label > 1 && is_shaped(start.substr(end), ": ?? ?? ?? ?? ");
    return end > label && start.substr(end).starts_with(": ") && !is_dump ? end + 2 : 0;
}

std::optional<uint32_t> number_after_last(std::string_view text, std::string_view marker) {
    const size_t at = text.rfind(marker);
    const auto rest = at == npos ? "" : text.substr(at + marker.size());
    return parse_number<uint32_t>(rest.substr(0, rest.find_first_not_of(digits)));
}

}  // namespace

std::string_view without_prefix(std::string_view line) {
    while (const size_t length = prefix_length(line)) {
        line.remove_prefix(length);
    }
    return line;
}

std::optional<uint32_t> rank_in(std::string_view before) {
    // A launcher's own label is left alone: it may count the ranks of one node, or the nodes.
    const bool in_message = before.rfind("Rank ") != npos &&
                            (before.rfind("[rank") == npos || before.rfind("Rank ") > before.rfind("[rank"));
    return number_after_last(before, in_message ? "Rank " : "[rank");
}

std::optional<double> uptime_in(std::string_view before) {
    const size_t end = before.rfind(']');
    const size_t start = end == npos ? npos : before.rfind('[', end);
    const auto stamp = start == npos ? "" : trim(before.substr(start + 1, end - start - 1));
    return contains(stamp, ".") ? parse_decimal(stamp) : std::nullopt;
}

}  // namespace peermem
