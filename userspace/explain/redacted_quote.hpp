#pragma once

#include <string>

namespace peermem {

// A log can name a host, a user or a token anywhere and in any form, so redaction uses an allow list: the words of
// known messages, short numbers and device names. Everything else becomes [...].
std::string redacted_quote(std::string_view line);

}  // namespace peermem
