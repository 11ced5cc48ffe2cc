#include "nccl/loaded_release.hpp"

#include <algorithm>

#include "findings/merge.hpp"
#include "rules/job/nccl_bugs.hpp"

namespace peermem {

void check_loaded_release(const NcclJob& job, Findings& of_machines) {
    const auto loaded = filtered(job.first.ranks, [](const RankState& it) { return !it.version.empty(); });
    if (!loaded.empty()) {
        std::erase_if(of_machines, [](const Finding& it) { return it.id == Id::nccl_known_bug; });
    }
    // One affected node is enough to stop the whole job.
    const bool is_arm = std::ranges::any_of(job.nodes, &NcclNode::is_arm);
    for (const auto& state : loaded) {
        if (auto finding = check_nccl_release(state.version, is_arm)) {
            merge(of_machines, std::move(*finding), Sameness::subject);
        }
    }
}

}  // namespace peermem
