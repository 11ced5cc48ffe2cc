#include "machine/modules/module_bans.hpp"

#include <fnmatch.h>
#include <libkmod.h>

#include <cstdlib>

#include "machine/modules/names.hpp"
#include "os/handle.hpp"
#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using Context = Handle<kmod_ctx, kmod_unref>;

struct Rule {
    std::string pattern;
    std::string value;
};

std::string with_underscores(std::string_view name) {
    std::string result(name);
    std::ranges::replace(result, '-', '_');
    return result;
}

// As for modprobe, a file hides those of the same name in later directories.
std::map<std::string, fs::path> configuration_files(const fs::path& root) {
    std::map<std::string, fs::path> files;
    for (const char* parent : {"etc", "run", "usr/local/lib", "usr/lib", "lib"}) {
        const fs::path directory = fs::path(parent) / "modprobe.d";
        for (const auto& name : list_directory(followed_within(root, root / directory))) {
            if (name.ends_with(".conf") && !name.starts_with('.')) {
                files.emplace(name, directory / name);
            }
        }
    }
    return files;
}

// libkmod does not report which file a rule is from, so files are parsed one at a time. A null path parses no file.
Context parse_configuration(const char* path) {
    const std::array<const char*, 2> paths{path, nullptr};
    // Only this variable stops libkmod from printing a malformed line, unescaped.
    setenv("KMOD_LOG", "0", 1);
    Context context(kmod_new(nullptr, paths.data()));
    unsetenv("KMOD_LOG");
    if (!context) {
        throw std::bad_alloc();
    }
    return context;
}

std::vector<Rule> rules_in(kmod_config_iter* list) {
    const Handle<kmod_config_iter, kmod_config_iter_free_iter> owner(list);
    std::vector<Rule> rules;
    while (kmod_config_iter_next(list)) {
        const char* value = kmod_config_iter_get_value(list);
        rules.push_back({kmod_config_iter_get_key(list), value != nullptr ? value : ""});
    }
    return rules;
}

// Recognises our own install rule, and Debian's, which runs modprobe on a renamed file. Any other command may be a ban.
bool loads_a_client(std::string_view command) {
    static const Regex only_modprobe(R"((?:\s*(?:\S*/)?modprobe(?:\s+[-\w.=$]+)+\s*(?:;|&&|$))+\s*$)");
    return contains(command, "peermem-check load --hook") ||
           (only_modprobe.match_at_start(command) && contains_any(command, {"peermem", legacy_client_module}));
}

struct Names {
    std::vector<std::string> clients{client_module, our_module_file, legacy_client_module};
    std::vector<std::string> providers{};
};

Names names_in(const ModuleTree& tree) {
    Names names;
    for (const auto& client : tree.other_clients) {
        for (const auto& name : module_names(client)) {
            add_once(names.clients, name);
        }
    }
    for (const auto* provider : {&tree.rdma_provider, &tree.gpu_provider}) {
        if (*provider) {
            names.providers = concatenated({names.providers, module_names(**provider)});
        }
    }
    return names;
}

// A provider's install rule is not a ban, because libkmod runs that rule when it loads a client.
std::vector<ModuleBan> bans_in(const fs::path& path, const std::string& file, const Names& names) {
    const Context context = parse_configuration(path.c_str());
    std::vector<ModuleBan> bans;
    auto blacklist = rules_in(kmod_config_get_blacklists(context.get()));
    // libkmod appends the entries of this machine's command line, even to the file of a copied tree.
    static const size_t appended = rules_in(kmod_config_get_blacklists(parse_configuration(nullptr).get())).size();
    for (size_t i = 0; i + appended < blacklist.size(); ++i) {
        bans.push_back({blacklist[i].pattern, BanKind::blacklist, file});
    }
    const auto ban_matching = [&](const Rule& rule, const std::vector<std::string>& candidates, BanKind kind) {
        for (const auto& name : candidates) {
            if (fnmatch(rule.pattern.c_str(), name.c_str(), 0) == 0) {
                bans.push_back({name, kind, file});
            }
        }
    };
    for (const auto& rule : rules_in(kmod_config_get_install_commands(context.get()))) {
        if (!loads_a_client(rule.value)) {
            ban_matching(rule, names.clients, BanKind::install);
        }
    }
    for (const auto& rule : rules_in(kmod_config_get_aliases(context.get()))) {
        if (rule.value == "off" || rule.value == "null") {
            ban_matching(rule, concatenated({names.clients, names.providers}), BanKind::alias);
        }
    }
    return bans;
}

}  // namespace

std::vector<std::string> module_names(const ModuleFile& module) {
    const std::string file = fs::path(module.path).filename();
    std::vector names{with_underscores(file.substr(0, file.find(".ko")))};
    if (!module.name.empty()) {
        add_once(names, module.name);
    }
    return names;
}

std::vector<ModuleBan> bans_on_command_line(std::string_view command_line) {
    // Quotes keep a value with spaces in one word.
    std::vector<std::string> words(1);
    bool is_quoted = false;
    for (const char character : command_line) {
        if (character == '"') {
            is_quoted = !is_quoted;
        } else if (!is_quoted && std::isspace(static_cast<unsigned char>(character)) != 0) {
            words.emplace_back();
        } else {
            words.back() += character;
        }
    }
    std::vector<ModuleBan> bans;
    for (const auto& written : words) {
        const std::string word = with_underscores(written);
        for (const auto kind : {BanKind::modprobe_parameter, BanKind::dracut_parameter, BanKind::kernel_parameter}) {
            if (const std::string key = std::string(name_of(kind)) + "="; word.starts_with(key)) {
                for (const auto name : split(std::string_view(word).substr(key.size()), ',')) {
                    bans.push_back({std::string(name), kind, "/proc/cmdline"});
                }
            }
        }
    }
    return bans;
}

std::vector<ModuleBan> read_module_bans(const fs::path& root, const std::optional<ModuleTree>& tree) {
    const Names names = tree ? names_in(*tree) : Names();
    std::vector<ModuleBan> bans;
    const auto keep_relevant = [&](const std::vector<ModuleBan>& found) {
        for (const auto& ban : found) {
            if (contains(names.clients, ban.module) || contains(names.providers, ban.module)) {
                add_once(bans, ban);
            }
        }
    };
    for (const auto& [name, file] : configuration_files(root)) {
        // A link to /dev/null only hides another file, and a FIFO would block libkmod.
        const fs::path path = followed_within(root, root / file);
        if (std::error_code ignored; fs::is_regular_file(path, ignored)) {
            keep_relevant(bans_in(path, "/" / file, names));
        }
    }
    keep_relevant(bans_on_command_line(read_value(root / "proc/cmdline")));
    return bans;
}

}  // namespace peermem
