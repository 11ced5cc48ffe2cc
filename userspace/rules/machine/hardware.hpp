#pragma once

// Whether there are GPUs and adapters that can be used at all.

#include "rules/rule.hpp"

namespace peermem {

Findings check_gpus(const Facts& facts);
Findings check_adapters(const Facts& facts);
Findings check_busy_gpus(const Facts& facts);
// The part of those that the PCI bus alone shows.
Findings check_presence(const Facts& facts);

}  // namespace peermem
