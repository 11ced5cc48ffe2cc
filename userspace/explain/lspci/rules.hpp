#pragma once

#include "explain/lspci/parser.hpp"
#include "rules/options.hpp"

namespace peermem {

// The same rules as for a live machine, and what the text leaves open.
Findings check_capture(const LspciCapture& capture, const std::string& name, const CheckOptions& options);

}  // namespace peermem
