#include "rules/modules/forbidden.hpp"

#include <fmt/core.h>

#include "findings/merge.hpp"
#include "machine/modules/names.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

bool forbids_every_client(const ModuleBan& ban) {
    return ban.module.ends_with(our_module_file);
}

std::string describe_ban(const ModuleBan& ban) {
    if (ban.is_boot_parameter()) {
        return fmt::format("the kernel command line has {}={}", name_of(ban.kind), ban.module);
    }
    return fmt::format("{} has {} {} rule for {}", ban.file, ban.kind == BanKind::blacklist ? "a" : "an",
                       name_of(ban.kind), ban.module);
}

Finding forbidden_in(const ModuleBan& ban) {
    Finding finding = Finding(Id::module_forbidden, ban.file).with_evidence(describe_ban(ban));
    if (ban.is_boot_parameter()) {
        finding.remedies.front().action = "To allow the module, remove it from that boot parameter, and reboot";
    }
    if (ban.kind == BanKind::kernel_parameter) {
        // The kernel itself enforces this ban, so `load` cannot override it.
        finding.remedies.resize(1);
    }
    return finding;
}

}  // namespace

std::vector<ModuleBan> bans_on_every_client(const Snapshot& snapshot) {
    return filtered(snapshot.module_bans, forbids_every_client);
}

std::vector<ModuleBan> bans_on(const Snapshot& snapshot, const ModuleFile& client) {
    const ModuleTree& tree = snapshot.tree.value();
    auto names = module_names(client);
    for (const auto* provider : {&tree.rdma_provider, &tree.gpu_provider}) {
        if (*provider && snapshot.running.find((*provider)->name) == nullptr) {
            names = concatenated({names, module_names(**provider)});
        }
    }
    return filtered(snapshot.module_bans,
                    [&](const ModuleBan& ban) { return forbids_every_client(ban) || contains(names, ban.module); });
}

Findings forbidden_by(const std::vector<ModuleBan>& bans) {
    return merged(mapped(bans, forbidden_in), Sameness::statement);
}

}  // namespace peermem
