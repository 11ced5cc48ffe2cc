#include "os/layout.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <numeric>

#include "os/printable.hpp"

namespace peermem {
namespace {

constexpr size_t column_gap = 2;

bool is_unit(std::string_view word) {
    constexpr std::array<std::string_view, 16> units{"Gb/s", "GB/s",  "MB/s",    "GT/s",   "B",  "KiB",
                                                     "MiB",  "GiB",   "TiB",     "us",     "ms", "s",
                                                     "%",    "bytes", "seconds", "minutes"};
    return contains(units, word.substr(0, word.find_first_of(".,;:)")));
}

// The pieces between which a line may break.
std::vector<std::string> unbreakable_pieces(std::string_view text) {
    std::vector<std::string> pieces;
    for (const auto word : split(text, ' ')) {
        if (!pieces.empty() && pieces.back().back() >= '0' && pieces.back().back() <= '9' && is_unit(word)) {
            pieces.back().append(" ").append(word);
        } else {
            pieces.emplace_back(word);
        }
    }
    return pieces;
}

size_t indent_that_fits(const Page& page, size_t indent, size_t length) {
    return page.is_terminal && length <= page.width ? std::min(indent, page.width - length) : indent;
}

void end_line(std::string& text) {
    text.erase(text.find_last_not_of(' ') + 1);
    text += "\n";
}

// Escapes the cells, and returns the width of each column with the gap that follows it.
std::vector<size_t> prepare_columns(Table& rows) {
    // One endless name must not widen every row.
    constexpr size_t max_column_width = 100;
    std::vector<size_t> widths;
    for (auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t i = 0; i < row.size(); ++i) {
            row[i] = printable(row[i]);
            widths[i] = std::max(widths[i], std::min(display_width(row[i]), max_column_width) + column_gap);
        }
    }
    return widths;
}

std::string padded_cells(const std::vector<std::string>& row, const std::vector<size_t>& widths, size_t count) {
    std::string text;
    for (size_t i = 0; i < count; ++i) {
        text.append(row[i]).append(widths[i] - std::min(widths[i] - column_gap, display_width(row[i])), ' ');
    }
    return text;
}

Table columns_of(const Table& rows, size_t key_columns, size_t first, size_t end) {
    Table part;
    for (const auto& row : rows) {
        auto& cells = part.emplace_back();
        for (size_t i = 0; i < std::min(end, row.size()); ++i) {
            if (i < key_columns || i >= first) {
                cells.push_back(row[i]);
            }
        }
    }
    return part;
}

}  // namespace

std::string Page::wrapped(std::string_view lead, std::string_view words) const {
    std::string text(lead);
    size_t column = display_width(lead);
    bool is_first = true;
    for (const auto& piece : unbreakable_pieces(printable(words))) {
        const size_t length = display_width(piece);
        const size_t indent = indent_that_fits(*this, display_width(lead), length);
        if (is_first ? indent < column : column + 1 + length > width) {
            end_line(text);
            text.erase(0, text.find_first_not_of('\n')).append(indent, ' ');
            column = indent;
        } else if (!is_first) {
            text += " ";
            ++column;
        }
        text += piece;
        column += length;
        is_first = false;
    }
    end_line(text);
    return text;
}

std::string Page::line(std::string_view lead, std::string_view words) const {
    return fits(lead, words) ? std::string(lead) + printable(words) + "\n" : wrapped(lead, words);
}

std::string Page::command(size_t indent, std::string_view words) const {
    const std::string safe = printable(words);
    return std::string(indent_that_fits(*this, indent, display_width(safe)), ' ') + safe + "\n";
}

std::string Page::table(Table rows) const {
    constexpr size_t min_room_to_wrap = 20;
    const auto widths = prepare_columns(rows);
    std::string text;
    for (const auto& row : rows) {
        std::string whole = padded_cells(row, widths, row.size());
        end_line(whole);
        if (fits("", std::string_view(whole).substr(0, whole.size() - 1))) {
            text += whole;
            continue;
        }
        size_t kept = row.size() - 1;
        while (kept > 0 && display_width(padded_cells(row, widths, kept)) + min_room_to_wrap > width) {
            --kept;
        }
        std::vector<std::string> rest(row.begin() + static_cast<ptrdiff_t>(kept), row.end());
        std::erase(rest, "");
        text += wrapped(padded_cells(row, widths, kept), join(rest, ", "));
    }
    return text;
}

std::string Page::matrix(Table rows, size_t key_columns) const {
    const size_t count = prepare_columns(rows).size();
    std::vector<std::string> parts;
    for (size_t first = key_columns, end = first; end < count; first = end) {
        for (++end; end < count && fits(columns_of(rows, key_columns, first, end + 1));) {
            ++end;
        }
        parts.push_back(table(columns_of(rows, key_columns, first, end)));
    }
    return parts.empty() ? table(std::move(rows)) : paragraphs(std::move(parts));
}

bool Page::fits(std::string_view lead, std::string_view words) const {
    return !is_terminal || display_width(lead) + display_width(printable(words)) <= width;
}

bool Page::fits(Table rows) const {
    if (!is_terminal) {
        return true;
    }
    const auto widths = prepare_columns(rows);
    return std::accumulate(widths.begin(), widths.end(), size_t{0}) <= width + column_gap;
}

Page page_of(int descriptor) {
    constexpr size_t min_width = 40;
    if (isatty(descriptor) == 0) {
        return {};
    }
    const char* variable = getenv("COLUMNS");
    size_t columns = parse_number<uint16_t>(variable != nullptr ? variable : "").value_or(0);
    if (winsize window{}; columns == 0 && ioctl(descriptor, TIOCGWINSZ, &window) == 0) {
        columns = window.ws_col;
    }
    // A serial console often reports no size.
    return {.width = columns == 0 ? Page().width : std::max(columns, min_width), .is_terminal = true};
}

std::string wrapped(std::string_view lead, std::string_view words) {
    return page_of(STDERR_FILENO).wrapped(lead, words);
}

std::string paragraphs(std::vector<std::string> parts) {
    std::erase(parts, "");
    return join(parts, "\n");
}

}  // namespace peermem
