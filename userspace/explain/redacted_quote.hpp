#pragma once

#include <string>

namespace peermem {

// A log can name a host, a user or a token anywhere and in any form, so nothing is searched for. Only what is known to
// be harmless stays: the words of the messages that we know, short numbers, and the names of devices. The rest
// becomes [...].
std::string redacted_quote(std::string_view line);

}  // namespace peermem
