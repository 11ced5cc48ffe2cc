#pragma once

// Plain text for a terminal. All of these escape what they are given.

#include <string>
#include <vector>

#include "os/text.hpp"

namespace peermem {

inline constexpr size_t text_width = 100;

using Table = std::vector<std::vector<std::string>>;

std::string aligned(Table table);
// Later lines are indented as far as `lead` is long.
std::string wrapped(std::string_view lead, std::string_view words);
// Joins finished parts with an empty line, leaving out empty ones.
std::string paragraphs(std::vector<std::string> parts);

}  // namespace peermem
