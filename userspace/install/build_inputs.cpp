#include "install/build_inputs.hpp"

#include "rules/modules/build_plan.hpp"

namespace peermem {

void write_build_inputs(const ModuleTree& tree, const fs::path& folder) {
    constexpr size_t largest_header = size_t{1} << 20;
    replace_file(folder / "providers.symvers", providers_symvers(tree));
    replace_file(folder / "providers.h", providers_header(tree));
    if (tree.gpu_header) {
        replace_file(folder / "nv-p2p.h", read_file(*tree.gpu_header, largest_header));
    }
}

}  // namespace peermem
