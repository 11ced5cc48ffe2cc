#include "explain/prefix.hpp"

#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr size_t npos = std::string_view::npos;

size_t prefix_length(std::string_view line) {
    static const Regex prefix(line_prefix_pattern);
    // A row of lspci's hex dump starts like srun's label.
    static const Regex hex_dump(R"( *\d\d+: .. .. .. .. )");
    constexpr size_t max_length = 160;
    const auto start = line.substr(0, max_length);
    const auto found = prefix.match_at_start(start);
    return found && !hex_dump.match_at_start(start) ? found->text().size() : 0;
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
