#include "machine/host/job_settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "os/text.hpp"

namespace peermem {
namespace {

constexpr std::array<std::string_view, 12> of_interest{
    "NCCL_DMABUF_ENABLE", "NCCL_IB_DISABLE",    "NCCL_IB_GID_INDEX",  "NCCL_IB_HCA",
    "NCCL_IB_SL",         "NCCL_IB_TC",         "NCCL_NET",           "NCCL_NET_GDR_LEVEL",
    "NCCL_SOCKET_FAMILY", "NCCL_SOCKET_IFNAME", "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"};

// NCCL cuts a value there.
constexpr size_t max_value_length = 1023;

void set_once(JobSettings& settings, std::string_view name, std::string_view value, const std::string& origin) {
    if (contains(of_interest, name)) {
        settings.variables.emplace(name, Variable{std::string(value.substr(0, max_value_length)), origin});
    }
}

// NCCL takes all before the first = as the name and all after it as the value, spaces and quotes too.
void read_conf(JobSettings& settings, const fs::path& path, const std::string& origin) {
    const std::string text = try_read(path).value_or("");
    for (auto line : split(text, '\n')) {
        line.remove_suffix(line.ends_with('\r') ? 1 : 0);
        const size_t equals = line.find('=');
        if (trim(line).starts_with('#') || equals == std::string_view::npos) {
            continue;
        }
        const auto name = line.substr(0, equals);
        set_once(settings, name, line.substr(equals + 1), origin);
        for (const auto meant : of_interest) {
            if (name != meant && trim(name).ends_with(meant)) {
                settings.ignored.emplace(meant, origin);
            }
        }
    }
}

fs::path under(const fs::path& root, std::string_view path) {
    return path.starts_with('/') ? root / fs::path(path).relative_path() : fs::path(is_live(root) ? path : "");
}

std::vector<std::string> find_nccl(const fs::path& root, const std::string& search_path) {
    constexpr std::string_view stem = "libnccl.so.";
    auto directories = split(search_path, ':');
    directories.insert(directories.end(), {"/usr/local/lib", "/usr/local/cuda/lib64", "/usr/lib64",
                                           "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu"});
    std::set<std::string> versions;
    for (const auto directory : directories) {
        for (const auto& name : list_directory(under(root, directory))) {
            if (name.starts_with(stem) && parse_version(name.substr(stem.size())).size() == 3) {
                versions.insert(name.substr(stem.size()));
            }
        }
    }
    return {versions.begin(), versions.end()};
}

}  // namespace

Environment read_environment(const fs::path& root) {
    const std::string copied = is_live(root) ? "" : try_read(root / "proc/self/environ").value_or("");
    auto entries = split(copied, '\0');
    for (char** entry = environ; is_live(root) && *entry != nullptr; ++entry) {
        entries.emplace_back(*entry);
    }
    Environment environment;
    for (const auto entry : entries) {
        if (const size_t equals = entry.find('='); equals != std::string_view::npos) {
            environment.emplace(entry.substr(0, equals), entry.substr(equals + 1));
        }
    }
    return environment;
}

const Variable* JobSettings::find(const std::string& name) const {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : &found->second;
}

std::string JobSettings::value(const std::string& name) const {
    const auto* variable = find(name);
    return variable != nullptr ? variable->value : "";
}

std::string JobSettings::describe(const std::string& name) const {
    const auto* variable = find(name);
    return variable != nullptr ? name + "=" + variable->value + ", from " + variable->origin : name + " is not set";
}

JobSettings read_job_settings(const fs::path& root, Environment environment) {
    // The first to set a variable wins, in NCCL's own order.
    JobSettings settings;
    for (const auto& [name, value] : environment) {
        set_once(settings, name, value, "the environment");
    }
    if (const std::string& named = environment["NCCL_CONF_FILE"]; !named.empty()) {
        read_conf(settings, under(root, named), "$NCCL_CONF_FILE");
    } else if (!environment["HOME"].empty()) {
        read_conf(settings, under(root, environment["HOME"] + "/.nccl.conf"), "~/.nccl.conf");
    }
    read_conf(settings, root / "etc/nccl.conf", "/etc/nccl.conf");
    std::erase_if(settings.ignored, [&](const auto& entry) { return settings.variables.contains(entry.first); });
    settings.nccl_versions = find_nccl(root, environment["LD_LIBRARY_PATH"]);
    return settings;
}

}  // namespace peermem
