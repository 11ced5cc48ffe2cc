#pragma once

#include "findings/finding.hpp"
#include "rules/run.hpp"

namespace peermem {

// What stands in the way of any transfer, before modules matter.
Findings check_hardware(const Snapshot& snapshot, const Run& run);

// The part of that which the PCI bus alone shows.
Findings check_presence(const Snapshot& snapshot, const CheckOptions& options);

Finding gb10_has_no_gpudirect(const std::string& subject);

}  // namespace peermem
