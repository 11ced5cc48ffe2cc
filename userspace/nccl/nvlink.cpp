// Checks that a job uses the NVLink that its machines have, within a node and between nodes.

#include <fmt/core.h>

#include "findings/merge.hpp"
#include "nccl/diagnosis.hpp"
#include "os/text.hpp"
#include "rules/job/workarounds.hpp"

namespace peermem {
namespace {

constexpr size_t max_nodes_shown = 8;

// Empty if the node uses NVLink as far as it can. Between bridged pairs of GPUs, shared memory is normal.
std::string sign_of_unused_nvlink(const NcclNode& node, const NcclRoute& route) {
    if (node.has_nvlink_board && !route.has_nvlink) {
        return "the GPUs are built for NVLink, but NCCL finds no active link";
    }
    if (route.has_nvswitch && route.shared_memory_channels > 0) {
        return "NCCL connects GPUs via SHM, although they have an NVSwitch";
    }
    return route.has_nvlink && route.peer_channels == 0 ? "NCCL finds NVLink, but has no channel via P2P" : "";
}

// `settings` are those that can turn NVLink off.
Finding unused_nvlink(const NcclJob& job, const char* subject, const std::string& host, const std::string& sign,
                      const std::vector<std::string>& settings) {
    Finding finding = job_finding(job, Id::nvlink_unused, subject);
    finding.with_evidence("on " + host + ", " + sign + (settings.empty() ? "" : ", with " + join(settings, " and ")));
    if (!settings.empty()) {
        finding.remedies.insert(finding.remedies.begin(),
                                {Actor::user, "Remove that setting from -x, the environment or nccl.conf"});
    }
    return finding;
}

Findings check_mnnvl_used(const NcclJob& job) {
    std::vector<NcclRoute> routes;
    for (size_t node = 0; node < job.nodes.size(); ++node) {
        routes.push_back(job.route_of(node));
    }
    // NCCL uses MNNVL on no node if one of them is outside every domain, so that node is the one to name.
    const bool has_outsider = std::ranges::count(routes, "", &NcclRoute::nvlink_domain) > 0;
    Findings findings;
    for (size_t node = 0; node < routes.size() && findings.size() < max_nodes_shown; ++node) {
        const NcclRoute& route = routes[node];
        const bool has_partner = std::ranges::count(routes, route.nvlink_domain, &NcclRoute::nvlink_domain) > 1;
        if (has_outsider ? route.nvlink_domain.empty() : has_partner && route.mnnvl_channels == 0) {
            findings.push_back(
                unused_nvlink(job, "MNNVL", job.nodes[node].host,
                              has_outsider ? "the GPUs belong to no NVLink domain, unlike those of another node"
                                           : "NCCL has no channel via P2P/MNNVL",
                              route.settings_among(
                                  {"NCCL_MNNVL_ENABLE", "NCCL_CUMEM_ENABLE", "NCCL_P2P_DISABLE", "NCCL_P2P_LEVEL"}))
                    .with_summary("NCCL does not use NVLink between nodes (MNNVL), so their traffic takes the much "
                                  "slower network."));
        }
    }
    return merged(findings, Sameness::subject);
}

}  // namespace

Findings check_nvlink_within_nodes(const NcclJob& job) {
    Findings findings;
    // On one machine every rank acts as a node of its own.
    for (size_t node = 0; node < job.nodes.size() && !job.is_one_machine && findings.size() < max_nodes_shown; ++node) {
        const NcclRoute route = job.route_of(node);
        const std::string sign = sign_of_unused_nvlink(job.nodes[node], route);
        if (job.first.passed() && job.nodes[node].gpus.size() > 1 && !sign.empty()) {
            findings.push_back(unused_nvlink(job, "NCCL", job.nodes[node].host, sign,
                                             route.settings_among({"NCCL_P2P_DISABLE", "NCCL_P2P_LEVEL"})));
        }
    }
    return merged(findings, Sameness::subject);
}

Findings check_nvlink_between_nodes(const NcclJob& network_job, bool redacts) {
    if (!network_job.with_mnnvl) {
        return {};
    }
    const NcclJob job = network_job.mnnvl_job();
    if (job.first.passed()) {
        return check_mnnvl_used(job);
    }
    Findings findings = check_job_failure(job, {}, redacts);
    for (auto& finding : findings) {
        finding.with_evidence("this was in the run with NVLink between nodes (MNNVL); without it the job had passed");
    }
    const bool is_explained = job.first.fault() < RankFault::call_failed || has_id(findings, Id::nvlink_fabric_unready);
    if (job.first.failed() && !is_explained) {
        const Finding implied = fault_implied_by_workaround("NCCL_MNNVL_ENABLE", "0").value();
        findings.push_back(
            job_finding(job, implied.id, implied.subject)
                .with_summary(implied.summary)
                .with_remedies(
                    {{Actor::administrator, "Check that IMEX connects every node", "nvidia-imex-ctl -N"},
                     {Actor::user, "As a workaround, use the network between nodes", "export NCCL_MNNVL_ENABLE=0"}}));
    }
    return findings;
}

}  // namespace peermem
