#include "commands/commands.hpp"
#include "install/dkms.hpp"
#include "machine/modules/module_index.hpp"
#include "os/text.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/disk.hpp"

namespace peermem {
namespace {

ModuleTree read_tree(const SymbolsOptions& options) {
    const std::string kernel = options.kernel.value_or(running_release(options.root));
    if (is_installed_kernel(options.root, kernel)) {
        return read_module_tree(options.root, kernel);
    }
    const auto installed = installed_kernels(options.root);
    // Without --kernel this is no usage error, because a container may have no /lib/modules.
    throw Error(options.kernel ? ExitCode::usage : ExitCode::unproven,
                "no modules are installed for the kernel '" + kernel + "'",
                installed.empty() ? "run this on the host; no kernel is installed here"
                                  : "choose one with --kernel: " + join(installed, ", "));
}

}  // namespace

CommandResult symbols_command(const SymbolsOptions& options) {
    ModuleTree tree = read_tree(options);
    const SystemKind system = read_system_kind(options.root, read_environment(options.root));
    if (system.has_operator() && !options.build_inputs) {
        return {diagnose_operation("symbols", operator_findings(system)), std::move(tree)};
    }
    Findings findings = options.build_inputs ? build_obstacles(tree) : check_disk(tree);
    if (options.build_inputs && findings.empty()) {
        write_build_inputs(tree, *options.build_inputs);
    } else if (options.build_inputs) {
        findings[0].given(Circumstance::causes_failure);
    } else if (const auto gb10 = find_gb10(options.root)) {
        // The module is never built on a GB10.
        std::erase_if(findings, [](const Finding& finding) { return finding.id == Id::peermem_not_built; });
        findings = as_irrelevant(findings);
        findings.emplace_back(Id::gpudirect_unsupported, *gb10);
    }
    return {diagnose_operation("symbols", fit_to_system(system, std::move(findings))), std::move(tree)};
}

}  // namespace peermem
