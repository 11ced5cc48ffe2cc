#include "explain/perftest.hpp"

#include <array>

#include "os/text.hpp"

namespace peermem {

PerftestTable read_perftest_table(std::string_view text) {
    constexpr double large = 65536;
    // perftest's "MB" means MiB.
    const double to_gbps = text.starts_with("BW average[Gb") ? 1 : 8 * 1.048576e-3;
    text = text.substr(0, std::min(text.find("BW average[", 1), text.find("Completion with error")));

    struct Word {
        size_t offset = 0;
        std::optional<double> number;
        bool is_whole = false;
    };
    // Size, iterations, peak, average, messages a second.
    std::array<Word, 5> row;
    PerftestTable table;
    for (size_t at = 0; (at = text.find_first_not_of(" \t\n:", at)) != std::string_view::npos;) {
        const auto word = text.substr(at, text.find_first_of(" \t\n:", at) - at);
        std::rotate(row.begin(), row.begin() + 1, row.end());
        row.back() = {at, parse_decimal(word), !contains(word, ".")};
        at += word.size();
        const auto is_integer = [](const Word& it) { return it.number && it.is_whole; };
        const auto is_fraction = [](const Word& it) { return it.number && !it.is_whole; };
        if (is_integer(row[0]) && is_integer(row[1]) && std::all_of(row.begin() + 2, row.end(), is_fraction)) {
            const double size = row[0].number.value_or(0);
            const double gbps = size >= large ? row[3].number.value_or(0) * to_gbps : 0;
            table = {size, std::max(gbps, table.best_gbps), gbps >= table.best_gbps ? row[0].offset : table.offset};
        }
    }
    return table;
}

}  // namespace peermem
