#pragma once

// The output of `lspci -vvv`, old or new, with or without -D, -nn and the hex dumps of -xxxx.

#include "machine/snapshot.hpp"

namespace peermem {

struct LspciCapture {
    // Only its PCI functions and its platform are filled in.
    Snapshot machine;
    std::vector<std::string> gaps;
    // False if nothing says which device is behind which bridge.
    bool has_topology = true;
};

// Lines that are not lspci's are ignored. A device that is described again starts another capture. Throws Malformed.
std::vector<LspciCapture> parse_lspci(std::string_view text);

}  // namespace peermem
