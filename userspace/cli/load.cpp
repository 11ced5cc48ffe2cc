#include <cstdio>

#include "cli/commands.hpp"
#include "install/loader.hpp"
#include "rules/hardware.hpp"

namespace peermem {
namespace {

std::string describe(const LoadedModule& client) {
    return client.is_ours() ? "Our module (" + client.version + ")" : "NVIDIA's module (" + client.version + ")";
}

}  // namespace

Report load_command(const LoadRequest& request, const Deadline& deadline) {
    Snapshot snapshot = read_module_state("/");
    if (const auto& gb10 = snapshot.platform.gb10) {
        return {judge_without_transfer({gb10_has_no_gpudirect(*gb10)}), Statement{"Nothing was loaded."}};
    }
    if (const auto* client = snapshot.running.client()) {
        return {judge_without_transfer({}), Statement{describe(*client) + " is loaded already."}};
    }
    if (!snapshot.privileges.may_load_modules) {
        throw needs_root("load");
    }
    if (!snapshot.tree) {
        throw Error(ExitCode::unproven, "no modules are installed for the running kernel",
                    "run this on the host; if that kernel has been removed, reboot");
    }

    const auto attempts = load_client(snapshot, request, deadline);
    refresh_running_kernel("/", snapshot);
    if (const auto* client = snapshot.running.client();
        client != nullptr && (attempts.empty() || !attempts.back().timed_out)) {
        return {judge_without_transfer({}),
                Statement{describe(*client) + " is loaded. Prove the path with: peermem-check"}};
    }
    return {judge_without_transfer(judge_absent_client(snapshot, attempts, true)), Statement{"Nothing was loaded."}};
}

ExitCode load_from_hook(const std::string& parameters, const Deadline& deadline) {
    const Findings findings = load_command({true, parameters}, deadline).judgement.findings;
    if (findings.empty()) {
        return ExitCode::success;
    }
    fprintf(stderr, "peermem: nothing loaded: %s; see: sudo peermem-check\n", printable(findings[0].summary).c_str());
    return ExitCode::faulty;
}

}  // namespace peermem
