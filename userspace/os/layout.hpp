#pragma once

// Lays out plain text. Every function escapes the words and cells that it is given.

#include <string>
#include <vector>

#include "os/text.hpp"

namespace peermem {

using Table = std::vector<std::vector<std::string>>;

// Where the text is shown. On a terminal, only a command or a single word can be longer than the width. In a file or a
// pipe, paragraphs are wrapped, but table rows and quoted lines stay whole, so that grep finds them.
struct Page {
    size_t width = 100;
    bool is_terminal = false;

    // A paragraph, indented by the length of `lead`. A figure stays on one line with its unit.
    [[nodiscard]] std::string wrapped(std::string_view lead, std::string_view words) const;
    // A single line, which is wrapped only if it does not fit a terminal.
    [[nodiscard]] std::string line(std::string_view lead, std::string_view words) const;
    // A command is never wrapped, so that it can be copied. It is indented less if that makes it fit.
    [[nodiscard]] std::string command(size_t indent, std::string_view words) const;
    // For a table whose last column is prose. The end of a row that does not fit is wrapped.
    [[nodiscard]] std::string table(Table rows) const;
    // For a table of figures. Columns that do not fit go into further tables, each of which repeats the key columns.
    [[nodiscard]] std::string matrix(Table rows, size_t key_columns) const;

    [[nodiscard]] bool fits(std::string_view lead, std::string_view words) const;
    [[nodiscard]] bool fits(Table rows) const;
};

// A terminal's width is COLUMNS, or else the size of its window.
Page page_of(int descriptor);

// A paragraph for standard error.
std::string wrapped(std::string_view lead, std::string_view words);
// Joins finished parts with an empty line, leaving out empty ones.
std::string paragraphs(std::vector<std::string> parts);

}  // namespace peermem
