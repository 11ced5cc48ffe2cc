#include "nccl/failed_proofs.hpp"

#include "rules/transfer/proofs.hpp"

namespace peermem {
namespace {

// A forced protocol and a network plug-in can each corrupt data on sound hardware.
bool is_machine_at_fault(const NcclJob& job) {
    const bool is_plugins_fault =
        job.workaround && job.reruns[*job.workaround].variation.kind == Variation::Kind::no_plugin;
    return job.is_one_machine && job.first.fault() == RankFault::wrong_data && !is_plugins_fault &&
           !job.first.route().settings.contains("NCCL_PROTO");
}

// The element may have been corrupted at any rank, so every GPU and adapter of the job has to pass again.
std::vector<FailedProof> failures_of(const NcclJob& job) {
    const RankState& witness = *std::ranges::find(job.first.ranks, RankFault::wrong_data, &RankState::fault);
    std::vector<FailedProof> failures;
    for (const auto& place : job.ranks) {
        const NcclRoute& route = job.first.ranks.at(place.spec.rank).route;
        for (const auto& nic :
             route.uses_tcp() || route.adapters.empty() ? std::vector<std::string>(1) : route.adapters) {
            const ProofSubject subject{place.spec.gpu, nic,
                                       route.direct_channels > 0 ? nccl_direct_path : nccl_host_path};
            if (std::ranges::count(failures, subject, &FailedProof::subject) == 0) {
                failures.push_back(
                    {subject, std::string(name_of(Id::data_mismatch)), witness.detail + " in the " + witness.activity});
            }
        }
    }
    return failures;
}

}  // namespace

ProofUpdate nccl_proof_update(const NcclJob& job, size_t node, const ProofRecord& earlier) {
    ProofUpdate update;
    if (is_machine_at_fault(job) && node == 0) {
        update.failed = failures_of(job);
    }
    if (!job.first.passed() || (job.with_mnnvl && job.with_mnnvl->fault() == RankFault::wrong_data)) {
        return update;
    }
    const NcclRoute route = job.route_of(node);
    for (const auto& failure : earlier.failures) {
        const auto& [gpu, nic, path] = failure.subject;
        const bool took_path = path == nccl_host_path || (path == nccl_direct_path && route.direct_channels > 0);
        if (took_path && gpu && contains(job.nodes[node].gpus, *gpu) &&
            (nic.empty() || contains(route.adapters, nic))) {
            update.passed.push_back(failure.subject);
        }
    }
    return update;
}

}  // namespace peermem
