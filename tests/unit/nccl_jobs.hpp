#pragma once

#include "nccl/diagnosis.hpp"
#include "reports.hpp"

namespace peermem {

// Between two like servers, with GPUDirect on every rail. Each call of 1 GiB takes `seconds`.
inline NcclJob passed_job(int pairs = 1, double seconds = 0.024) {
    const Snapshot machine = roce_machine(pairs);
    NcclJob job({describe_nccl_node("node0", machine, {}), describe_nccl_node("node1", machine, {})}, false);
    for (const auto& [node, spec] : job.ranks) {
        RankState state{
            .rank = spec.rank, .stage = RankStage::finished, .library = "/usr/lib/libnccl.so.2", .version = "2.28.9"};
        state.route = {.network = "IB", .bootstrap_interface = "eno1", .direct_channels = 8, .has_nvswitch = true};
        state.route.adapters = {job.nodes[node].rails.at(spec.rank % job.nodes[node].rails.size()).device.nic};
        for (const auto collective : {Collective::all_reduce, Collective::all_gather, Collective::all_to_all}) {
            const double each = collective == Collective::all_reduce ? seconds : seconds / 2;
            state.timings.push_back({collective, uint64_t{1} << 30, 10, 10 * each});
        }
        job.first.ranks.push_back(state);
    }
    return job;
}

inline NcclJob job_with(const std::function<void(RankState&)>& change, int pairs = 1) {
    NcclJob job = passed_job(pairs);
    std::ranges::for_each(job.first.ranks, change);
    return job;
}

inline Report report_of(const NcclJob& job) {
    const CheckDetails machines{roce_machine(), Run(RunKind::passive, {})};
    return make_report({diagnose_nccl(job, {}, {}, false), NcclDetails{job, machines}});
}

}  // namespace peermem
