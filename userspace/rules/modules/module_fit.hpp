#pragma once

// Whether a peer-memory client on disk agrees with its kernel's providers.

#include "machine/modules/module_tree.hpp"

namespace peermem {

enum class Compatibility { usable, stub, stale, no_provider, foreign, damaged, unknown };
constexpr auto names_of(Compatibility /*tag*/) {
    return std::array{"usable", "stub", "stale", "no-provider", "foreign", "damaged", "unknown"};
}

struct Assessment {
    Compatibility compatibility;
    std::vector<std::string> evidence{};
};

Assessment assess(const ModuleTree& tree, const ModuleFile& client);
// True unless the files show an incompatibility. The kernel checks the rest at load time.
bool may_be_compatible(const ModuleTree& tree, const ModuleFile& client);
bool ours_may_be_compatible(const ModuleTree& tree);

// One line for each import whose CRC differs from the provider's.
std::vector<std::string> crc_disagreements(const ModuleFile& importer, const ModuleFile& provider);
// The vendor's modules, then ours.
std::vector<const ModuleFile*> clients_on_disk(const ModuleTree& tree);
bool is_ours(const ModuleTree& tree, const ModuleFile& client);
std::vector<std::string> provider_ids(const ModuleTree& tree);

}  // namespace peermem
