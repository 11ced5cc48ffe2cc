#pragma once

#include "nccl/diagnosis.hpp"
#include "reports.hpp"

namespace peermem {

// With GPUDirect on every rail. Each all-reduce of 1 GiB takes `seconds`.
inline NcclJob passed_job_on(const std::vector<Snapshot>& machines, double seconds) {
    std::vector<NcclNode> nodes;
    nodes.reserve(machines.size());
    for (const auto& machine : machines) {
        nodes.push_back(describe_nccl_node("node" + std::to_string(nodes.size()), machine, {}));
    }
    NcclJob job(nodes, nodes.size() == 1);
    for (const auto& [node, spec] : job.ranks) {
        RankState state{
            .rank = spec.rank, .stage = RankStage::finished, .library = "/usr/lib/libnccl.so.2", .version = "2.28.9"};
        state.route = {.network = "IB", .bootstrap_interface = "eno1", .direct_channels = 8, .has_nvswitch = true};
        state.route.has_nvlink = true;
        state.route.peer_channels = job.nodes[node].gpus.size() - 1;
        state.route.adapters = {job.nodes[node].rails.at(spec.rank % job.nodes[node].rails.size()).device.nic};
        for (const auto collective : {Collective::all_reduce, Collective::all_gather, Collective::all_to_all}) {
            const double each = collective == Collective::all_reduce ? seconds : seconds / 2;
            state.timings.push_back({collective, uint64_t{1} << 30, 10, 10 * each});
        }
        for (const uint64_t bytes : small_all_reduce_bytes) {
            state.small_all_reduces.push_back(
                {Collective::all_reduce, bytes, 32, 32 * (15e-6 + static_cast<double>(bytes) / 2e10)});
        }
        job.first.ranks.push_back(state);
    }
    return job;
}

// Between two like servers.
inline NcclJob passed_job(int pairs = 1, double seconds = 0.024) {
    return passed_job_on({roce_machine(pairs), roce_machine(pairs)}, seconds);
}

inline NcclJob job_with(const std::function<void(RankState&)>& change, int pairs = 1) {
    NcclJob job = passed_job(pairs, 0.024 * (2.0 * pairs - 1) / (pairs * pairs));
    std::ranges::for_each(job.first.ranks, change);
    return job;
}

inline Report report_of(const NcclJob& job) {
    const CheckDetails machines{roce_machine(), Run(RunKind::passive, {})};
    return make_report({diagnose_nccl(job, {}, {}, false), NcclDetails{job, machines}});
}

}  // namespace peermem
