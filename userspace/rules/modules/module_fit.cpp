#include "rules/modules/module_fit.hpp"

#include <fmt/core.h>

#include "machine/modules/names.hpp"
#include "os/ranges.hpp"

namespace peermem {
namespace {

std::optional<Crc> import_crc(const ModuleFile& module, const std::string& name) {
    const auto found = module.imports.find(name);
    return found == module.imports.end() ? std::nullopt : found->second;
}

// With CRCs the loader ignores the release, which lets one build serve several kernels.
bool is_for_another_kernel(const ModuleTree& tree, const ModuleFile& client, const ModuleFile& provider) {
    const auto layout = import_crc(client, symbol::module_layout);
    return client.built_for_kernel != tree.kernel && !client.import_crcs_unknown && !provider.import_crcs_unknown &&
           (!layout || layout != import_crc(provider, symbol::module_layout));
}

std::vector<std::string> disagreements(const ModuleTree& tree, const ModuleFile& client, const ModuleFile& rdma,
                                       const ModuleFile& gpu) {
    auto lines = concatenated({crc_disagreements(client, rdma), crc_disagreements(client, gpu)});
    for (const auto& [symbol, crc] : client.imports) {
        const bool from_gpu = symbol.starts_with("nvidia_p2p_");
        const auto& provider = from_gpu ? gpu : rdma;
        if ((from_gpu || symbol.ends_with("_peer_memory_client")) && !provider.exports.contains(symbol)) {
            lines.push_back(fmt::format("{}: {} no longer exports it", symbol, provider.name));
        }
    }
    const bool loader_checks = client.import_crcs_unknown || import_crc(client, symbol::register_client).has_value();
    if (!loader_checks && is_ours(tree, client) && tree.last_sync && !tree.last_sync->provider_ids.empty() &&
        tree.last_sync->provider_ids != provider_ids(tree)) {
        lines.emplace_back("a provider has been replaced since the build, and this kernel has no CRCs to compare");
    }
    return lines;
}

}  // namespace

std::vector<std::string> crc_disagreements(const ModuleFile& importer, const ModuleFile& provider) {
    std::vector<std::string> lines;
    for (const auto& [symbol, offered] : provider.exports) {
        const auto wanted = import_crc(importer, symbol);
        if (!importer.import_crcs_unknown && importer.imports.contains(symbol) && offered.crc &&
            wanted != offered.crc) {
            lines.push_back(fmt::format("{}: the module expects {}, {} exports {}", symbol, crc_text(wanted),
                                        provider.name, crc_text(offered.crc)));
        }
    }
    return lines;
}

Assessment assess(const ModuleTree& tree, const ModuleFile& client) {
    if (client.readability != Readability::read) {
        return {client.readability == Readability::denied ? Compatibility::unknown : Compatibility::damaged,
                {client.problem}};
    }
    if (!tree.architecture.empty() && client.architecture != tree.architecture) {
        return {Compatibility::foreign,
                {fmt::format("it was built for {}, not {}", client.architecture, tree.architecture)}};
    }
    if (client.name != client_module && client.name != legacy_client_module) {
        return {Compatibility::foreign,
                {fmt::format("it contains the module {}, which is not a peer-memory client", client.name)}};
    }
    if (!client.imports.contains(symbol::register_client)) {
        return {Compatibility::stub, {fmt::format("it does not import {}", symbol::register_client)}};
    }
    if (!tree.rdma_provider || !tree.gpu_provider) {
        return {Compatibility::no_provider};
    }
    if (tree.rdma_provider->readability != Readability::read || tree.gpu_provider->readability != Readability::read) {
        return {Compatibility::unknown};
    }
    if (is_for_another_kernel(tree, client, *tree.gpu_provider)) {
        return {Compatibility::foreign,
                {fmt::format("it was built for Linux {}, not {}", client.built_for_kernel, tree.kernel)}};
    }
    auto lines = disagreements(tree, client, *tree.rdma_provider, *tree.gpu_provider);
    if (!lines.empty()) {
        return {Compatibility::stale, lines};
    }
    const bool layouts_uncompared = client.built_for_kernel != tree.kernel && tree.gpu_provider->import_crcs_unknown;
    return {client.import_crcs_unknown || layouts_uncompared ? Compatibility::unknown : Compatibility::usable};
}

bool may_be_compatible(const ModuleTree& tree, const ModuleFile& client) {
    const Compatibility compatibility = assess(tree, client).compatibility;
    return compatibility == Compatibility::usable || compatibility == Compatibility::unknown;
}

bool ours_may_be_compatible(const ModuleTree& tree) {
    return tree.ours && may_be_compatible(tree, *tree.ours);
}

std::vector<const ModuleFile*> clients_on_disk(const ModuleTree& tree) {
    auto clients = mapped(tree.other_clients, [](const ModuleFile& client) { return &client; });
    if (tree.ours) {
        clients.push_back(&*tree.ours);
    }
    return clients;
}

bool is_ours(const ModuleTree& tree, const ModuleFile& client) {
    return tree.ours && tree.ours->path == client.path;
}

std::vector<std::string> provider_ids(const ModuleTree& tree) {
    return {tree.rdma_provider ? tree.rdma_provider->build_id : "",
            tree.gpu_provider ? tree.gpu_provider->build_id : ""};
}

}  // namespace peermem
