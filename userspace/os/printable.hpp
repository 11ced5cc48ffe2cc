#pragma once

#include <string>
#include <string_view>

namespace peermem {

// Makes untrusted text safe to print. Visible UTF-8 characters are kept. Control characters, bidirectional overrides
// and invalid bytes are escaped, as in \x1b.
std::string printable(std::string_view text);

// The number of characters in printable text.
size_t display_width(std::string_view text);

}  // namespace peermem
