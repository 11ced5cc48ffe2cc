#include "nccl/diagnosis.hpp"
#include "nccl/variations.hpp"
#include "report/rows/rows.hpp"

namespace peermem {

NcclRows nccl_rows(const NcclJob& job) {
    NcclRows rows{.ranks = job.ranks.size(),
                  .is_loopback = job.is_one_machine,
                  .outcome = outcome_text(job.first),
                  .route = job.first.route(),
                  .rates = collective_rates(job),
                  .cure = cure_lines(job),
                  .transfer_verdict = job.transfer_verdict};
    for (size_t node = 0; node < job.nodes.size(); ++node) {
        NcclNodeRow& row =
            rows.nodes.emplace_back(NcclNodeRow{.host = job.nodes[node].host, .route = job.route_of(node)});
        const auto first = std::ranges::lower_bound(job.ranks, node, {}, &RankPlace::node);
        if (first != job.ranks.end() && !job.first.ranks.empty()) {
            row.library = job.first.ranks[first->spec.rank].library;
            row.version = job.first.ranks[first->spec.rank].version;
        }
    }
    for (const auto& rerun : job.reruns) {
        rows.reruns.push_back({setting_text(rerun.variation), outcome_text(rerun)});
    }
    return rows;
}

}  // namespace peermem
