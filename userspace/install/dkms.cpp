#include "install/dkms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "machine/modules/module_index.hpp"
#include "machine/modules/names.hpp"
#include "os/child.hpp"
#include "os/text.hpp"
#include "rules/modules/build_plan.hpp"

namespace peermem {
namespace {

using Lines = std::vector<std::string>;

fs::path dkms_directory() {
    return fs::path("/var/lib/dkms") / our_module_file / version;
}

Lines run(const std::vector<std::string>& command, const Deadline& deadline) {
    const fs::path self = own_executable();
    Child child([&] {
        // The caller's MAKEFLAGS, CC or locale must not affect a kernel build.
        use_system_environment();
        setenv("DEBIAN_FRONTEND", "noninteractive", 1);
        // DKMS 2.8 ends an installation by loading a module for every device and restarting systemd-modules-load.
        setenv("MODPROBE_OPTIONS", "--dry-run", 1);
        setenv("SYSTEMD_OFFLINE", "1", 1);
        setenv("PEERMEM_CHECK", self.c_str(), 1);
        fs::current_path("/");
        return exec_program(command);
    });
    const auto exit_status = child.wait(deadline);
    if (exit_status && exit_status->succeeded()) {
        return {};
    }
    Lines lines = error_lines(child.output());
    lines.push_back(join(command, " ") + " " +
                    (exit_status ? exit_status->describe() : "did not finish before the deadline"));
    return lines;
}

Lines dkms(const char* action, const std::vector<std::string>& options, const Deadline& deadline) {
    const Lines command{"dkms", action, "-m", our_module_file, "-v", std::string(version)};
    return run(concatenated({command, options}), deadline);
}

bool is_proprietary(const ModuleFile& module) {
    return !module.license.starts_with("GPL") && !module.license.ends_with("/GPL");
}

}  // namespace

Lines error_lines(std::string_view log) {
    constexpr size_t max_lines = 5;
    constexpr size_t max_line_length = 300;
    const auto all = split(log, '\n');
    auto chosen = filtered(all, [](std::string_view line) {
        return contains_any(line, {"error:", "ERROR:", "Error!", "not found", "No such file", "No space"});
    });
    if (chosen.empty()) {
        chosen.assign(all.end() - static_cast<ptrdiff_t>(std::min(all.size(), max_lines)), all.end());
    }
    chosen.resize(std::min(chosen.size(), max_lines));
    return mapped(chosen, [](std::string_view line) { return std::string(trim(line).substr(0, max_line_length)); });
}

Lines index_modules(const std::string& kernel, const Deadline& deadline) {
    return run({"depmod", "-a", kernel}, deadline);
}

Lines dkms_remove(const std::string& kernel, const Deadline& deadline) {
    // After an interrupted run DKMS's records may be in any state, so its errors are skipped
    // and what it leaves behind is removed here.
    if (path_exists(dkms_directory() / kernel)) {
        dkms("unbuild", {"-k", kernel}, deadline);
        fs::remove_all(dkms_directory() / kernel);
    }
    // DKMS marks an installed build with the link kernel-KVER-ARCH.
    const fs::path dkms_directory_root = dkms_directory().parent_path();
    for (const auto& name : list_directory(dkms_directory_root)) {
        if (name.substr(0, name.rfind('-')) == "kernel-" + kernel) {
            fs::remove(dkms_directory_root / name);
        }
    }
    bool removed = false;
    // On RHEL, DKMS installs into extra/, and installing a new kernel links those modules into weak-updates/.
    for (const char* place : {"updates/dkms", "extra", "weak-updates"}) {
        const fs::path directory = modules_directory("/", kernel) / place;
        for (const auto& name : list_directory(directory)) {
            if (name.starts_with(std::string(our_module_file) + ".ko")) {
                removed = fs::remove(directory / name);
            }
        }
    }
    return removed ? index_modules(kernel, deadline) : Lines();
}

Lines dkms_rebuild(const std::string& kernel, const Deadline& deadline) {
    Lines failure = dkms_remove(kernel, deadline);
    // Removing the last kernel makes older DKMS releases forget the source too.
    if (failure.empty() && !path_exists(dkms_directory() / "source")) {
        fs::remove_all(dkms_directory());
        failure = dkms("add", {}, deadline);
    }
    if (!failure.empty()) {
        return failure;
    }
    const fs::path log = dkms_directory() / "build/make.log";
    fs::remove(log);
    failure = dkms("install", {"-k", kernel, "--force"}, deadline);
    if (!failure.empty() && path_exists(log)) {
        Lines from_log = error_lines(read_value(log));
        from_log.push_back(failure.back());
        from_log.push_back("the whole log is in " + log.string());
        return from_log;
    }
    return failure;
}

// modpost requires the trailing tab and the bare module name, and rejects symbols that the kernel itself exports.
std::string providers_symvers(const ModuleTree& tree) {
    std::string text;
    for (const auto& [name, provider, offer] : needed_symbols(tree)) {
        if (provider != nullptr && provider->name != built_in) {
            text += fmt::format("{}\t{}\t{}\tEXPORT_SYMBOL{}\t\n", crc_text(offer.crc.value_or(Crc{})), name,
                                provider->name, offer.gpl_only ? "_GPL" : "");
        }
    }
    return text;
}

std::string providers_header(const ModuleTree& tree) {
    const auto define = [](const char* macro, bool holds) { return holds ? fmt::format("#define {}\n", macro) : ""; };
    return "/* Written by peermem-check for the installed GPU driver. */\n" +
           define("HAVE_NV_P2P_HEADER", tree.gpu_header.has_value()) +
           define("GPU_INTERFACE_IS_UNKNOWN", is_gpu_interface_unknown(tree)) +
           define("HAVE_PERSISTENT_PAIR", has_persistent_pair(tree)) +
           define("HAVE_PERSISTENT_CAPABILITY", has_persistent_capability(tree)) +
           define("GPU_DRIVER_IS_PROPRIETARY", is_proprietary(tree.gpu_provider.value()));
}

void write_build_inputs(const ModuleTree& tree, const fs::path& directory) {
    constexpr size_t max_header_bytes = size_t{1} << 20;
    replace_file(directory / "providers.symvers", providers_symvers(tree));
    replace_file(directory / "providers.h", providers_header(tree));
    if (tree.gpu_header) {
        replace_file(directory / "nv-p2p.h", read_file(*tree.gpu_header, max_header_bytes));
    }
}

}  // namespace peermem
