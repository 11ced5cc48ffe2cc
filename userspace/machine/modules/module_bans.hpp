#pragma once

// The modules that the administrator has forbidden, in modprobe.d or on the kernel command line.

#include "machine/modules/module_tree.hpp"

namespace peermem {

enum class BanKind { blacklist, install, alias, modprobe_parameter, dracut_parameter, kernel_parameter };
// The keywords of modprobe.d and of the kernel command line.
constexpr auto names_of(BanKind /*tag*/) {
    return std::array{"blacklist", "install", "alias", "modprobe.blacklist", "rd.driver.blacklist", "module_blacklist"};
}

// An install rule's command is not kept, since it can contain anything.
struct ModuleBan {
    // The name, with dashes replaced by underscores.
    std::string module;
    BanKind kind = BanKind::blacklist;
    std::string file;

    [[nodiscard]] bool is_boot_parameter() const { return kind >= BanKind::modprobe_parameter; }
    bool operator==(const ModuleBan&) const = default;
};

// Returns the module's file name, which modprobe uses, and its name inside the kernel.
std::vector<std::string> module_names(const ModuleFile& module);
// The bans on a peer-memory client under its usual names, and on the clients and providers of `tree`.
std::vector<ModuleBan> read_module_bans(const fs::path& root, const std::optional<ModuleTree>& tree);
std::vector<ModuleBan> bans_on_command_line(std::string_view command_line);

}  // namespace peermem
