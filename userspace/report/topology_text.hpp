#pragma once

#include "report/report.hpp"
#include "topology/pairing.hpp"

namespace peermem {

// The GPUs and adapters under their bridges, with a mark wherever a finding has its subject.
std::string pci_tree_text(const Snapshot& snapshot, const Findings& findings);
// Each GPU with its nearest adapter, and the rate to expect.
std::string pairs_text(const Snapshot& snapshot, const CheckOptions& options);
// "off", "redirects", "unreadable", or "-" where no switch is between the two.
std::string acs_between(const Pair& pair);

}  // namespace peermem
