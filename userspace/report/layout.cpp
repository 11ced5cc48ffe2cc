#include "report/layout.hpp"

#include <fmt/core.h>

#include "os/text.hpp"

namespace peermem {

std::string aligned(Table table) {
    // One endless name must not widen every row.
    constexpr size_t widest_column = 100;
    std::vector<size_t> widths;
    for (auto& row : table) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t i = 0; i < row.size(); ++i) {
            row[i] = printable(row[i]);
            widths[i] = std::clamp(row[i].size(), widths[i], widest_column);
        }
    }
    std::string text;
    for (const auto& row : table) {
        for (size_t i = 0; i < row.size(); ++i) {
            text += fmt::format("{:{}}  ", row[i], widths[i]);
        }
        text.erase(text.find_last_not_of(' ') + 1);
        text += "\n";
    }
    return text;
}

std::string wrapped(std::string_view lead, std::string_view words) {
    constexpr size_t width = 100;
    const std::string safe = printable(words);
    std::string text(lead);
    size_t column = lead.size();
    for (const auto word : split(safe, ' ')) {
        if (column > lead.size()) {
            const bool fits = column + 1 + word.size() <= width;
            text += fits ? " " : "\n" + std::string(lead.size(), ' ');
            column = fits ? column + 1 : lead.size();
        }
        text += word;
        column += word.size();
    }
    return text + "\n";
}

std::string paragraphs(std::vector<std::string> parts) {
    std::erase(parts, "");
    return join(parts, "\n");
}

}  // namespace peermem
