#pragma once

#include <string>

namespace peermem {

// Restores the line breaks of lspci output that was flattened onto one line.
std::string as_lspci_lines(std::string text);

}  // namespace peermem
