#pragma once

#include "explain/listings/lspci/parser.hpp"
#include "rules/options.hpp"

namespace peermem {

// Applies the same rules as for a live machine, and reports what the text lacks.
Findings check_capture(const LspciCapture& capture, const std::string& name, const CheckOptions& options);

// Shared with the rules for fragments of lspci output.
Remedy analyse_whole_tree();
Finding slower_link(const std::string& subject);

}  // namespace peermem
