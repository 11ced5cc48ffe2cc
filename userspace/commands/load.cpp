#include <fmt/core.h>

#include <cstdio>

#include "commands/commands.hpp"
#include "install/loader.hpp"
#include "machine/modules/names.hpp"
#include "os/printable.hpp"
#include "os/text.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/forbidden.hpp"

namespace peermem {
namespace {

// Tells the rule in packaging/modprobe.conf not to fall back on NVIDIA's file.
constexpr ExitCode forbidden_by_install_rule{4};

std::string describe(const LoadedModule& client) {
    return client.is_ours() ? "The peermem module (" + client.version + ")"
                            : "NVIDIA's module (" + client.version + ")";
}

// A module takes its parameters only when it is loaded.
Findings check_unapplied(const LoadedModule& client, const std::string& parameters) {
    std::vector<std::string> evidence;
    for (const auto wanted : split(parameters, ' ')) {
        const std::string name(wanted.substr(0, wanted.find('=')));
        const std::string value = read_value(fs::path("/sys/module") / client.name / "parameters" / name);
        if (fmt::format("{}={}", name, value) != wanted) {
            evidence.push_back(value.empty() ? "the module has no parameter " + name
                                             : fmt::format("{} is {}", name, value));
        }
    }
    if (evidence.empty()) {
        return {};
    }
    return {
        Finding(Id::reload_needed, client.name)
            .with_summary("The module is already loaded with other parameters, so these were not applied.")
            .with_evidence(evidence)
            .with_remedies({{Actor::administrator, "When no job is using the module, unload it, and then load it again",
                             client.is_ours() ? "sudo peermem-check unload" : "sudo rmmod " + client.name}})};
}

// modprobe runs only the first install rule, which may be ours. These are the administrator's rules that it skips.
Findings overridden_install_rules() {
    auto bans = read_module_bans("/", std::nullopt);
    std::erase_if(bans,
                  [](const ModuleBan& ban) { return ban.kind != BanKind::install || ban.module != client_module; });
    return forbidden_by(bans);
}

void print_refusal(const Finding& cause) {
    const bool is_ban = cause.id == Id::module_forbidden;
    fprintf(stderr, "peermem: nothing was loaded. %s For details, run: sudo peermem-check\n",
            printable(is_ban ? "The administrator has forbidden it: " + cause.evidence.at(0) + "." : cause.summary)
                .c_str());
}

}  // namespace

CommandResult load_command(const LoadRequest& request, const Deadline& deadline) {
    Snapshot snapshot = read_module_state("/");
    if (const auto& gb10 = snapshot.platform.gb10) {
        return {diagnose_operation("load", {Finding(Id::gpudirect_unsupported, *gb10)}),
                Statement{"Nothing was loaded."}};
    }
    if (const auto* client = snapshot.running.client()) {
        // modprobe succeeds if the module is already loaded, whatever the parameters.
        return {diagnose_operation("load", check_unapplied(*client, request.automatic ? "" : request.parameters)),
                Statement{describe(*client) + " is already loaded."}};
    }
    if (const SystemKind& system = snapshot.platform.system; system.has_operator()) {
        Findings findings = operator_findings(system);
        findings.emplace_back(Id::peermem_not_loaded, client_module);
        return {diagnose_operation("load", fit_to_system(system, std::move(findings))),
                Statement{"Nothing was loaded."}};
    }
    if (!snapshot.privileges.may_load_modules) {
        throw needs_root("load");
    }
    if (!snapshot.tree) {
        throw Error(ExitCode::unproven, "no modules are installed for the running kernel",
                    "run this on the host; if that kernel has been removed, reboot");
    }

    const LoadRequest load{request.automatic, request.parameters, !request.automatic};
    require_clear_preference(snapshot, load);
    const auto attempts = load_client(snapshot, load, deadline);
    refresh_running_kernel("/", snapshot);
    if (const auto* client = snapshot.running.client();
        client != nullptr && (attempts.empty() || !attempts.back().timed_out)) {
        return {diagnose_operation("load", {}),
                Statement{describe(*client) + " is loaded. Prove the path with: peermem-check"}};
    }
    return {diagnose_operation("load",
                               fit_to_system(snapshot.platform.system, check_absent_client(snapshot, attempts, true))),
            Statement{"Nothing was loaded."}};
}

ExitCode load_from_hook(const std::string& parameters, const Deadline& deadline) {
    if (is_inside_a_load()) {
        return ExitCode::success;
    }
    if (const Findings rules = overridden_install_rules();
        !rules.empty() && read_running_kernel("/").client() == nullptr) {
        print_refusal(rules[0]);
        return forbidden_by_install_rule;
    }
    const Findings findings = load_command({true, parameters}, deadline).diagnosis.findings;
    if (findings.empty()) {
        return ExitCode::success;
    }
    print_refusal(findings[0]);
    return ExitCode::faulty;
}

CommandResult unload_command(const Deadline& deadline) {
    const Snapshot snapshot = read_module_state("/");
    const auto* client = snapshot.running.client();
    if (client == nullptr) {
        return {diagnose_operation("unload", {}), Statement{"No peer-memory module is loaded."}};
    }
    if (!client->is_ours()) {
        const Finding vendors =
            Finding(Id::vendor_module, client->name)
                .with_summary("The loaded module is NVIDIA's, and peermem-check unloads only its own.")
                .with_remedies({{Actor::administrator, "Unload it yourself", "sudo rmmod " + client->name}});
        return {diagnose_operation("unload", {vendors}), Statement{"Nothing was unloaded."}};
    }
    if (!snapshot.privileges.may_load_modules) {
        throw needs_root("unload");
    }
    if (const auto attempt = unload_our_client(deadline); !attempt.succeeded()) {
        return {diagnose_operation("unload", {unload_failed(snapshot, attempt)}), Statement{"Nothing was unloaded."}};
    }
    return {diagnose_operation("unload", {}), Statement{"The peermem module is unloaded."}};
}

}  // namespace peermem
