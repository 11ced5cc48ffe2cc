#pragma once

// Whether our module can be built for a kernel, and from what.

#include "findings/finding.hpp"
#include "machine/modules/module_tree.hpp"

namespace peermem {

struct NeededSymbol {
    std::string name;
    // Null when nothing exports it.
    const ModuleFile* provider = nullptr;
    Export offer{};
};

// The symbols that a build for this kernel imports from the two providers. Points into `tree`.
std::vector<NeededSymbol> needed_symbols(const ModuleTree& tree);

// Errors that keep any client from working: a provider is missing or damaged.
Findings check_providers(const ModuleTree& tree);
// The errors of check_providers, or else those that prevent only our build.
Findings build_obstacles(const ModuleTree& tree);
Finding no_peer_api(const std::string& kernel, std::string evidence);

// The driver releases whose structs kmod/abi/nv_p2p.h was checked against.
bool own_declarations_describe(const std::string& driver_version);
// True if the driver is not such a release and has no header. The build must then verify our declarations by its CRCs.
bool is_gpu_interface_unknown(const ModuleTree& tree);
Finding gpu_header_missing(const ModuleTree& tree);

// The two ways in which a GPU driver offers persistent pinning.
bool has_persistent_pair(const ModuleTree& tree);
bool has_persistent_capability(const ModuleTree& tree);
// One finding for each Kubernetes operator that manages a driver. If there is any, no module is built.
Findings operator_findings(const SystemKind& system);

}  // namespace peermem
