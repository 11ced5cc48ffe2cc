#include <fmt/core.h>
#include <unistd.h>

#include "commands/commands.hpp"
#include "machine/modules/module_index.hpp"
#include "os/printable.hpp"

namespace peermem {
namespace {

// Prints on standard error, because debconf may own a hook's standard output.
void print_status(const std::string& kernel, const std::string& text) {
    fputs(fmt::format("peermem: {}: {}\n", printable(kernel), printable(text)).c_str(), stderr);
}

void announce_build(const std::string& kernel) {
    print_status(kernel, "building the module with DKMS");
}

}  // namespace

CommandResult sync_command(bool dry_run, const Deadline& deadline) {
    if (!dry_run && geteuid() != 0) {
        throw needs_root("sync");
    }
    auto kernels = sync_kernels({.dry_run = dry_run, .before_build = announce_build}, deadline);
    Findings findings;
    for (const auto& kernel : kernels) {
        append(findings, about_kernel(kernel.kernel, kernel.findings));
    }
    return {
        diagnose_operation("sync", fit_to_system(read_system_kind("/", read_environment("/")), std::move(findings))),
        std::move(kernels)};
}

void sync_from_hook(const Deadline& deadline) {
    // Hooks under /etc outlive the removal of the module's package.
    if (geteuid() != 0 || path_exists("/etc/dkms/no-autoinstall") || !path_exists(our_source_directory("/"))) {
        return;
    }
    try {
        for (const auto& outcome : sync_kernels({.automatic = true, .before_build = announce_build}, deadline)) {
            if (outcome.state == BuildState::failed && !outcome.idle) {
                print_status(outcome.kernel,
                             "the build failed; see why with: peermem-check symbols --kernel " + outcome.kernel);
            } else if (!outcome.findings.empty()) {
                print_status(outcome.kernel, (outcome.state == BuildState::built ? "module kept; " : "no module: ") +
                                                 outcome.findings[0].summary);
            } else if (outcome.action == SyncAction::build) {
                print_status(outcome.kernel, "module installed; prove the path with: sudo peermem-check");
            }
        }
    } catch (const std::exception& error) {
        print_status("sync", std::string(error.what()) + "; run: sudo peermem-check sync");
    }
}

}  // namespace peermem
