#include "rules/modules/build_plan.hpp"

#include <fmt/core.h>

#include "machine/modules/names.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

bool exports(const std::optional<ModuleFile>& provider, const char* name) {
    return provider && provider->exports.contains(name);
}

Finding unreadable_provider(const ModuleFile& provider) {
    if (provider.readability == Readability::denied) {
        return {Id::modules_unseen, provider.path};
    }
    return Finding(Id::module_unreadable, provider.path)
        .with_summary("This driver's file cannot be read as a kernel module.")
        .with_evidence(provider.problem)
        .with_remedies({{Actor::administrator, "Reinstall the package that it came with"}});
}

Finding no_gpu_api(const std::string& kernel, std::string evidence) {
    return Finding(Id::nvidia_symbols_missing, kernel).with_evidence(std::move(evidence));
}

// A driver without the persistent pair is older than our declarations, so its CRCs cannot be theirs.
bool has_crcs_to_compare(const ModuleTree& tree) {
    return has_persistent_pair(tree) && tree.gpu_provider.value().exports.at(symbol::get_persistent).crc;
}

}  // namespace

bool has_persistent_pair(const ModuleTree& tree) {
    return exports(tree.gpu_provider, symbol::get_persistent) && exports(tree.gpu_provider, symbol::put_persistent);
}

bool has_persistent_capability(const ModuleTree& tree) {
    return !has_persistent_pair(tree) && exports(tree.gpu_provider, symbol::persistent_capability);
}

std::vector<NeededSymbol> needed_symbols(const ModuleTree& tree) {
    std::vector<NeededSymbol> needed;
    const auto add = [&](const std::optional<ModuleFile>& provider, std::initializer_list<const char*> names) {
        for (const char* name : names) {
            needed.push_back(exports(provider, name) ? NeededSymbol{name, &*provider, provider->exports.at(name)}
                                                     : NeededSymbol{name});
        }
    };
    add(tree.rdma_provider, {symbol::register_client, symbol::unregister_client});
    add(tree.gpu_provider, {symbol::get_pages, symbol::put_pages, symbol::map_pages, symbol::unmap_pages});
    if (has_persistent_pair(tree)) {
        add(tree.gpu_provider, {symbol::get_persistent, symbol::put_persistent});
    }
    if (has_persistent_capability(tree)) {
        add(tree.gpu_provider, {symbol::persistent_capability});
    }
    return needed;
}

Finding no_peer_api(const std::string& kernel, std::string evidence) {
    return Finding(Id::ib_core_no_peer_api, kernel)
        .with_note("Mainline Linux never had the API, and Ubuntu's generic kernel dropped it in 6.8.")
        .with_evidence(std::move(evidence));
}

Findings check_providers(const ModuleTree& tree) {
    Findings findings;
    const auto needed = needed_symbols(tree);
    const auto check = [&](const std::optional<ModuleFile>& provider, std::string_view prefix, auto absent) {
        const auto* missing = find_first(
            needed, [&](const auto& symbol) { return symbol.provider == nullptr && symbol.name.starts_with(prefix); });
        if (provider && provider->readability != Readability::read) {
            findings.push_back(unreadable_provider(*provider));
        } else if (missing != nullptr) {
            findings.push_back(absent(tree.kernel, "no module of this kernel exports " + missing->name));
        }
    };
    check(tree.rdma_provider, "ib_", no_peer_api);
    check(tree.gpu_provider, "nvidia_", no_gpu_api);
    return findings;
}

Findings build_obstacles(const ModuleTree& tree) {
    Findings findings = check_providers(tree);
    if (!findings.empty()) {
        return findings;
    }
    if (!tree.has_headers) {
        findings.push_back(Finding(Id::kernel_headers_missing, tree.kernel)
                               .with_evidence("/lib/modules/" + tree.kernel + "/build/Module.symvers does not exist")
                               .with_remedies({remedy::install_kernel_headers(tree.kernel)}));
    }
    if (is_gpu_interface_unknown(tree) && !has_crcs_to_compare(tree)) {
        findings.push_back(gpu_header_missing(tree));
    }
    return findings;
}

bool is_gpu_interface_unknown(const ModuleTree& tree) {
    return tree.gpu_provider && !tree.gpu_header && !own_declarations_describe(tree.gpu_provider->version);
}

Finding gpu_header_missing(const ModuleTree& tree) {
    const std::string& driver = tree.gpu_provider.value().version;
    return Finding(Id::gpu_header_missing, tree.kernel)
        .with_evidence(fmt::format("/usr/src/nvidia*-{}/nvidia/nv-p2p.h does not exist", driver))
        .with_remedies({remedy::install_gpu_driver_source(driver)});
}

bool own_declarations_describe(const std::string& driver_version) {
    const auto parts = parse_version(driver_version);
    // The interface changes between branches, not within one.
    constexpr unsigned newest_branch_read = 595;
    return parts.size() >= 2 && (parts[0] == 470 || (parts[0] >= 515 && parts[0] <= newest_branch_read));
}

Findings operator_findings(const SystemKind& system) {
    Findings findings;
    if (system.has_gpu_operator) {
        findings.emplace_back(Id::operator_managed, "gpu-operator");
    }
    if (system.has_network_operator) {
        findings.emplace_back(Id::operator_managed, "network-operator");
    }
    return findings;
}

}  // namespace peermem
