#include "machine/modules/module_index.hpp"

#include <fmt/core.h>
#include <libkmod.h>

#include <algorithm>

#include "machine/modules/names.hpp"
#include "os/handle.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// RHEL's weak-updates are absolute links into another kernel's tree.
std::optional<fs::path> file_at(const fs::path& root, const fs::path& path) {
    const fs::path file = followed_within(root, path);
    return path_exists(file) ? std::optional(file) : std::nullopt;
}

std::optional<fs::path> look_up(const fs::path& root, kmod_ctx* context, const std::string& alias) {
    kmod_list* found = nullptr;
    kmod_module_new_from_lookup(context, alias.c_str(), &found);
    const Handle<kmod_list, kmod_module_unref_list> list(found);
    const Handle<kmod_module, kmod_module_unref> module(kmod_module_get_module(list.get()));
    const char* path = module ? kmod_module_get_path(module.get()) : nullptr;
    return path != nullptr ? file_at(root, path) : std::nullopt;
}

// Distributions rename the vendor's file, as in nvidia-current-peermem.ko.
void find_by_file_name(const fs::path& root, const fs::path& directory, ModuleIndex& index) {
    const std::string dependencies = try_read(directory / "modules.dep").value_or("");
    for (const auto line : split(dependencies, '\n')) {
        const auto file = line.substr(0, line.find(':'));
        const auto name = file.substr(file.rfind('/') + 1);
        const auto stem = name.substr(0, name.find(".ko"));
        index.has_ofed = index.has_ofed || stem == "mlx_compat" || (stem == "ib_core" && !file.starts_with("kernel/"));
        const bool vendors = (stem.starts_with("nvidia") && stem.ends_with("peermem")) || stem == legacy_client_module;
        const auto found = vendors || stem == our_module_file ? file_at(root, directory / file) : std::nullopt;
        if (found && vendors) {
            index.other_clients.push_back(*found);
        } else if (found) {
            index.ours = found;
        }
    }
}

bool is_plain_name(const std::string& name) {
    const auto plain = [](unsigned char character) {
        return std::isalnum(character) != 0 || contains("._+~-", std::string(1, static_cast<char>(character)));
    };
    return !name.empty() && std::isalnum(static_cast<unsigned char>(name[0])) != 0 && std::ranges::all_of(name, plain);
}

}  // namespace

fs::path modules_directory(const fs::path& root, const std::string& kernel) {
    return followed_within(root, root / "lib/modules" / kernel);
}

fs::path kernel_symvers(const fs::path& root, const std::string& kernel) {
    return followed_within(root, modules_directory(root, kernel) / "build/Module.symvers");
}

fs::path our_source_directory(const fs::path& root) {
    return root / "usr/src" / (std::string(our_version_prefix) + std::string(version));
}

bool is_installed_kernel(const fs::path& root, const std::string& kernel) {
    // Headers alone, and what a removed kernel leaves behind, have no modules.order.
    const fs::path directory = modules_directory(root, kernel);
    return is_plain_name(kernel) && path_exists(directory / "modules.dep") && path_exists(directory / "modules.order");
}

std::vector<std::string> installed_kernels(const fs::path& root) {
    auto kernels = list_directory(followed_within(root, root / "lib/modules"));
    std::erase_if(kernels, [&](const auto& kernel) { return !is_installed_kernel(root, kernel); });
    std::ranges::sort(kernels,
                      [](const auto& left, const auto& right) { return strverscmp(left.c_str(), right.c_str()) < 0; });
    return kernels;
}

ModuleIndex read_module_index(const fs::path& root, const std::string& kernel) {
    const fs::path directory = fs::absolute(modules_directory(root, kernel));
    const char* no_configuration = nullptr;
    const Handle<kmod_ctx, kmod_unref> context(kmod_new(directory.c_str(), &no_configuration));
    if (!context) {
        throw std::bad_alloc();
    }
    kmod_set_log_priority(context.get(), 0);

    ModuleIndex index;
    index.rdma_provider = look_up(root, context.get(), fmt::format("symbol:{}", symbol::register_client));
    index.gpu_provider = look_up(root, context.get(), fmt::format("symbol:{}", symbol::get_pages));
    index.mlx5 = look_up(root, context.get(), "mlx5_ib");
    find_by_file_name(root, directory, index);
    return index;
}

bool is_ofed_installed(const fs::path& root) {
    return std::ranges::any_of(list_directory(root / "usr/src"), [&](const std::string& name) {
        const bool is_source = name.starts_with("mlnx-ofed-kernel-") || name.starts_with("mlnx-ofa_kernel-");
        return is_source
                   ? path_exists(root / "usr/src" / name / "dkms.conf")
                   : name == "ofa_kernel" && path_exists(followed_within(root, root / "usr/src/ofa_kernel/default"));
    });
}

std::vector<fs::path> gpu_headers(const fs::path& root) {
    std::vector<fs::path> headers;
    for (const auto& name : list_directory(root / "usr/src")) {
        for (const char* inside : {"nvidia/nv-p2p.h", "kernel-open/nvidia/nv-p2p.h"}) {
            if (const fs::path path = root / "usr/src" / name / inside;
                name.starts_with("nvidia") && file_at(root, path)) {
                headers.push_back(path);
            }
        }
    }
    return headers;
}

}  // namespace peermem
