#include "install/build_inputs.hpp"

#include "rules/modules/build_plan.hpp"

namespace peermem {

void write_build_inputs(const ModuleTree& tree, const fs::path& directory) {
    constexpr size_t max_header_bytes = size_t{1} << 20;
    replace_file(directory / "providers.symvers", providers_symvers(tree));
    replace_file(directory / "providers.h", providers_header(tree));
    if (tree.gpu_header) {
        replace_file(directory / "nv-p2p.h", read_file(*tree.gpu_header, max_header_bytes));
    }
}

}  // namespace peermem
