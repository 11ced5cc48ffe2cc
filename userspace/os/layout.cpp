#include "os/layout.hpp"

#include "os/printable.hpp"

namespace peermem {

std::string aligned(Table table) {
    // One endless name must not widen every row.
    constexpr size_t widest_column = 100;
    std::vector<size_t> widths;
    for (auto& row : table) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t i = 0; i < row.size(); ++i) {
            row[i] = printable(row[i]);
            widths[i] = std::clamp(display_width(row[i]), widths[i], widest_column);
        }
    }
    std::string text;
    for (const auto& row : table) {
        for (size_t i = 0; i < row.size(); ++i) {
            text.append(row[i]).append(widths[i] - std::min(widths[i], display_width(row[i])) + 2, ' ');
        }
        text.erase(text.find_last_not_of(' ') + 1);
        text += "\n";
    }
    return text;
}

std::string wrapped(std::string_view lead, std::string_view words) {
    const std::string safe = printable(words);
    std::string text(lead);
    size_t column = lead.size();
    for (const auto word : split(safe, ' ')) {
        if (column > lead.size()) {
            const bool fits = column + 1 + display_width(word) <= text_width;
            text += fits ? " " : "\n" + std::string(lead.size(), ' ');
            column = fits ? column + 1 : lead.size();
        }
        text += word;
        column += display_width(word);
    }
    return text + "\n";
}

std::string paragraphs(std::vector<std::string> parts) {
    std::erase(parts, "");
    return join(parts, "\n");
}

}  // namespace peermem
