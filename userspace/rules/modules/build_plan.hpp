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

// What this kernel's build imports from the two providers. Points into `tree`.
std::vector<NeededSymbol> needed_symbols(const ModuleTree& tree);

// Errors that keep any client from working: a provider is missing or damaged.
Findings check_providers(const ModuleTree& tree);
// Those, or else the errors that stop only our build.
Findings build_obstacles(const ModuleTree& tree);
Finding no_peer_api(const std::string& kernel, std::string evidence);

// The driver releases whose structs kmod/abi/nv_p2p.h was checked against.
bool own_declarations_describe(const std::string& driver_version);
// The driver is none of those and has no header. Its CRCs must then confirm our declarations during the build.
bool is_gpu_interface_unknown(const ModuleTree& tree);
Finding gpu_header_missing(const ModuleTree& tree);

// The two ways in which a GPU driver offers persistent pinning.
bool has_persistent_pair(const ModuleTree& tree);
bool has_persistent_capability(const ModuleTree& tree);
// One for each operator that runs a driver. With any, no module is built.
Findings operator_findings(const SystemKind& system);

}  // namespace peermem
