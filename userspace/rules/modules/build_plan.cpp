#include "rules/modules/build_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "machine/modules/names.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

bool exports(const std::optional<ModuleFile>& provider, const char* name) {
    return provider && provider->exports.contains(name);
}

bool has_persistent_pair(const ModuleTree& tree) {
    return exports(tree.gpu_provider, symbol::get_persistent) && exports(tree.gpu_provider, symbol::put_persistent);
}

bool has_persistent_capability(const ModuleTree& tree) {
    return !has_persistent_pair(tree) && exports(tree.gpu_provider, symbol::persistent_capability);
}

bool is_proprietary(const ModuleFile& module) {
    return !module.license.starts_with("GPL") && !module.license.ends_with("/GPL");
}

Finding unreadable_provider(const ModuleFile& provider) {
    if (provider.readability == Readability::denied) {
        return {Id::modules_unseen, Severity::info, provider.path, "this provider could not be read without root"};
    }
    return {Id::module_unreadable, Severity::error,
            provider.path,         "this provider cannot be read as a kernel module",
            {provider.problem},    {{Actor::administrator, "reinstall the package that it came with"}}};
}

Finding no_gpu_api(const std::string& kernel, std::string evidence) {
    return {Id::nvidia_symbols_missing,
            Severity::error,
            kernel,
            "no NVIDIA driver with the GPUDirect interface is installed for this kernel",
            {std::move(evidence)},
            {{Actor::administrator, "install the NVIDIA driver for this kernel, or see why its build failed",
              "dkms status"}}};
}

}  // namespace

std::vector<NeededSymbol> needed_symbols(const ModuleTree& tree) {
    std::vector<NeededSymbol> needed;
    const auto add = [&](const std::optional<ModuleFile>& provider, std::initializer_list<const char*> names) {
        for (const char* name : names) {
            needed.push_back(exports(provider, name) ? NeededSymbol{name, &*provider, provider->exports.at(name)}
                                                     : NeededSymbol{name});
        }
    };
    add(tree.rdma_provider, {symbol::register_client, symbol::unregister_client});
    add(tree.gpu_provider, {symbol::get_pages, symbol::put_pages, symbol::map_pages, symbol::unmap_pages});
    if (has_persistent_pair(tree)) {
        add(tree.gpu_provider, {symbol::get_persistent, symbol::put_persistent});
    }
    if (has_persistent_capability(tree)) {
        add(tree.gpu_provider, {symbol::persistent_capability});
    }
    return needed;
}

Finding no_peer_api(const std::string& kernel, std::string evidence) {
    return {Id::ib_core_no_peer_api,
            Severity::error,
            kernel,
            "this kernel's RDMA stack has no peer-memory API, so no peer-memory module can work on it",
            {std::move(evidence), "mainline Linux never had the API, and Ubuntu's generic kernel dropped it at 6.8"},
            {{Actor::administrator, "install DOCA-OFED, or on Ubuntu boot the linux-nvidia kernel"},
             {Actor::user, "or use programs that register GPU memory as a dma-buf, as recent NCCL and UCX do"}}};
}

Findings check_providers(const ModuleTree& tree) {
    Findings findings;
    const auto needed = needed_symbols(tree);
    const auto judge = [&](const std::optional<ModuleFile>& provider, std::string_view prefix, auto absent) {
        const auto missing = std::find_if(needed.begin(), needed.end(), [&](const auto& symbol) {
            return symbol.provider == nullptr && symbol.name.starts_with(prefix);
        });
        if (provider && provider->readability != Readability::read) {
            findings.push_back(unreadable_provider(*provider));
        } else if (missing != needed.end()) {
            findings.push_back(absent(tree.kernel, "no module of this kernel exports " + missing->name));
        }
    };
    judge(tree.rdma_provider, "ib_", no_peer_api);
    judge(tree.gpu_provider, "nvidia_", no_gpu_api);
    return findings;
}

Findings build_obstacles(const ModuleTree& tree) {
    Findings findings = check_providers(tree);
    if (!findings.empty()) {
        return findings;
    }
    if (!tree.has_headers) {
        findings.push_back({Id::kernel_headers_missing,
                            Severity::error,
                            tree.kernel,
                            "the module cannot be built without this kernel's headers",
                            {"/lib/modules/" + tree.kernel + "/build/Module.symvers does not exist"},
                            {{Actor::administrator, "install them",
                              "sudo apt install " + shell_word("linux-headers-" + tree.kernel)}}});
    }
    const std::string& driver = tree.gpu_provider.value().version;
    if (!tree.gpu_header && !own_declarations_describe(driver)) {
        const auto branch = parse_number<unsigned>(driver.substr(0, driver.find('.')));
        const std::string package = "nvidia-kernel-source-" + (branch ? std::to_string(*branch) : "BRANCH");
        findings.push_back(
            {Id::gpu_header_missing,
             Severity::error,
             tree.kernel,
             fmt::format("NVIDIA driver '{}' is unknown to us and its nv-p2p.h is not on disk; we do not guess",
                         driver),
             {fmt::format("looked for /usr/src/nvidia*-{}/nvidia/nv-p2p.h", driver)},
             {{Actor::administrator, "install the driver's source: " + package +
                                         " on Ubuntu (with the driver's -open or -server suffix), " +
                                         "nvidia-kernel-dkms or nvidia-open-kernel-dkms on Debian"}}});
    }
    return findings;
}

bool own_declarations_describe(const std::string& driver_version) {
    const auto parts = parse_version(driver_version);
    // The interface changes between branches, not within one.
    constexpr unsigned newest_branch_read = 595;
    return parts.size() >= 2 && (parts[0] == 470 || (parts[0] >= 515 && parts[0] <= newest_branch_read));
}

// modpost wants the last tab, the bare module name, and no line for what the kernel itself exports.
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
           define("HAVE_PERSISTENT_PAIR", has_persistent_pair(tree)) +
           define("HAVE_PERSISTENT_CAPABILITY", has_persistent_capability(tree)) +
           define("GPU_DRIVER_IS_PROPRIETARY", is_proprietary(tree.gpu_provider.value()));
}

}  // namespace peermem
