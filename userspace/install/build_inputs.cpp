#include "install/build_inputs.hpp"

#include <fmt/core.h>

#include "rules/modules/build_plan.hpp"

namespace peermem {
namespace {

bool is_proprietary(const ModuleFile& module) {
    return !module.license.starts_with("GPL") && !module.license.ends_with("/GPL");
}

}  // namespace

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
