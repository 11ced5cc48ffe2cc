#include "report/rows/rows.hpp"
#include "rules/modules/build_plan.hpp"

namespace peermem {

std::optional<Conclusion> report_on(Report& report, const ModuleTree& tree) {
    auto& rows = report.add_section<SymbolRows>();
    rows.kernel = tree.kernel;
    for (const auto& [name, provider, offer] : needed_symbols(tree)) {
        rows.symbols.push_back({.name = name,
                                .provider = provider != nullptr ? std::optional(provider->name) : std::nullopt,
                                .path = provider != nullptr ? std::optional(provider->path) : std::nullopt,
                                .offer = offer});
    }
    rows.clients = mapped(clients_on_disk(tree), [&](const auto* client) {
        return ClientRow{client->path, client->version, is_ours(tree, *client), assess(tree, *client).compatibility};
    });
    return unproven("No error was found in the module files, but only a transfer proves the path.",
                    remedy::run_the_check());
}

std::optional<Conclusion> report_on(Report& report, const std::vector<KernelSync>& kernels) {
    report.add_section<SyncRows>().kernels = kernels;
    return std::nullopt;
}

}  // namespace peermem
