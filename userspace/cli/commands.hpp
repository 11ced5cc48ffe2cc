#pragma once

#include "report/report.hpp"

namespace peermem {

struct SymbolsOptions {
    // The running kernel, if not given.
    std::optional<std::string> kernel;
    fs::path root = "/";
    std::optional<fs::path> build_inputs;
};

// Each throws Error for what ends it early.
Report check_command(const CheckOptions& options, const Deadline& deadline);
Report symbols_command(const SymbolsOptions& options);
Report sync_command(bool dry_run, const Deadline& deadline);
Report load_command(const LoadRequest& request, const Deadline& deadline);
Report unload_command(const Deadline& deadline);

// For package hooks: prints a line for each change, and never fails.
void sync_from_hook(const Deadline& deadline);

// For the boot unit and for modprobe: one line if nothing is loaded, and then no success.
ExitCode load_from_hook(const std::string& parameters, const Deadline& deadline);

inline Error needs_root(const std::string& command) {
    return {ExitCode::unproven, command + " changes the machine, and this process has no permission to",
            "run it as root, outside any container: sudo peermem-check " + command};
}

}  // namespace peermem
