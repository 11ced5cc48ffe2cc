#include "nccl/diagnosis.hpp"

#include <fmt/core.h>

#include "findings/merge.hpp"
#include "nccl/bandwidth.hpp"
#include "nccl/loaded_release.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// NCCL needs no second adapter where the first one fills the GPU's link.
constexpr double min_used_share = 0.9;

void check_rails_used(const NcclJob& job, size_t node, const NcclRoute& route, Findings& findings) {
    const NcclNode& machine = job.nodes[node];
    const auto connected = job.connected_rails(node);
    std::vector<size_t> used;
    std::vector<std::string> unused;
    for (const size_t rail : connected) {
        if (const std::string& nic = machine.rails[rail].device.nic; contains(route.adapters, nic)) {
            used.push_back(rail);
        } else {
            add_once(unused, nic);
        }
    }
    const double capacity = capacity_gbps(machine, connected);
    if (!unused.empty() && (capacity == 0 || capacity_gbps(machine, used) < min_used_share * capacity)) {
        findings.push_back(job_finding(job, Id::nccl_rail_unused, "NCCL")
                               .with_evidence(fmt::format("on {}, NCCL uses {} but not {}", machine.host,
                                                          join(route.adapters, ", "), join(unused, ", "))));
    }
}

Findings check_job_rates(const NcclJob& job) {
    Finding low = job_finding(job, Id::bandwidth_low, "NCCL")
                      .with_summary("NCCL's bus bandwidth is well below what the rails allow.");
    for (const auto& rate : filtered(collective_rates(job), &CollectiveRate::is_low)) {
        low.with_evidence(fmt::format("{} of {}: {:.2f} GB/s, where the rails allow {:.2f}", name_of(rate.collective),
                                      size_text(rate.bytes), rate.bus_rate, rate.ceiling));
    }
    return low.evidence.empty() ? Findings() : Findings{low};
}

Findings check_skipped_gpus(const NcclJob& job) {
    const bool prevents_job = std::ranges::any_of(job.nodes, &NcclNode::has_only_busy_gpus);
    const auto is_named = [&](const NcclNode& it) { return prevents_job ? it.has_only_busy_gpus() : it.has_busy_gpus; };
    const auto hosts = mapped(filtered(job.nodes, is_named), &NcclNode::host);
    if (hosts.empty()) {
        return {};
    }
    return {job_finding(job, Id::gpu_busy, "NCCL")
                .with_summary(prevents_job ? "Other processes are using every GPU of a machine, so NCCL was not run."
                                           : "Other processes are using some GPUs, so NCCL was run without them.")
                .with_evidence("on " + some_of(hosts))
                .with_remedies({{Actor::user,
                                 "Wait for those processes to end, or select a busy GPU with --gpu (--far-gpu on "
                                 "HOST). To list the processes",
                                 "nvidia-smi"}})};
}

}  // namespace

Finding job_finding(const NcclJob& job, Id id, std::string subject) {
    Finding finding(id, std::move(subject));
    finding.scopes.clear();
    for (const auto& node : job.nodes) {
        for (const auto kind : {Scope::Kind::machine, Scope::Kind::all_gpus, Scope::Kind::all_adapters}) {
            finding.scopes.push_back({kind, "", node.scope});
        }
        for (const auto& rail : node.rails) {
            finding.scopes.push_back({Scope::Kind::adapter, rail.device.nic, node.scope});
            finding.scopes.push_back({Scope::Kind::pci_function, rail.device.gpu.value().text(), node.scope});
        }
    }
    return finding;
}

// Finds a route that is not the best there is, which keeps a job from passing.
static Findings check_job_route(const NcclJob& job) {
    constexpr size_t max_nodes_shown = 8;
    Findings findings;
    for (size_t node = 0; node < job.nodes.size() && findings.size() < max_nodes_shown; ++node) {
        const NcclRoute route = job.route_of(node);
        const std::string& host = job.nodes[node].host;
        if (route.uses_tcp()) {
            findings.push_back(job_finding(job, Id::nccl_socket_fallback, "NCCL")
                                   .with_evidence("on " + host + ", NCCL uses " +
                                                  (route.adapters.empty() ? "TCP" : join(route.adapters, ", "))));
            continue;
        }
        if (!route.uses_network() && job.first.passed()) {
            findings.push_back(job_finding(job, Id::path_unproven, "NCCL")
                                   .with_summary("NCCL's log shows no channel through the network.")
                                   .with_evidence("on " + host)
                                   .with_remedies({{Actor::user, "Read NCCL's log",
                                                    job.is_one_machine ? "peermem-check nccl --log nccl.log"
                                                                       : "peermem-check nccl HOST --log nccl.log"}}));
        }
        if (route.staged_channels > 0 && job.nodes[node].has_gpudirect) {
            findings.push_back(
                job_finding(job, Id::nccl_host_staging, "NCCL")
                    .with_evidence(fmt::format("on {}, {} of {} lack GDRDMA", host, route.staged_channels,
                                               count_text(route.staged_channels + route.direct_channels, "channel"))));
        }
        if (job.first.passed() && route.has_unnamed_adapter && route.direct_channels == 0) {
            findings.push_back(
                job_finding(job, Id::path_unproven, "NCCL")
                    .with_summary("NCCL's network plug-in does not say whether it uses RDMA or TCP.")
                    .with_evidence("on " + host + ", the plug-in is " + route.network)
                    .with_remedies(
                        {{Actor::user, "Compare it with NCCL's own transport, by adding -x NCCL_NET_PLUGIN=none"}}));
        }
        if (job.first.passed() && route.uses_network() && !route.has_unnamed_adapter) {
            check_rails_used(job, node, route, findings);
        }
    }
    return merged(findings, Sameness::statement);
}

Diagnosis diagnose_nccl(const NcclJob& job, Findings of_machines, const Policy& policy, bool redacts,
                        Examination of_rails) {
    Findings findings = check_job_route(job);
    const bool is_proved = job.first.passed() && findings.empty();
    append(findings, job.first.passed() ? check_job_rates(job) : check_job_failure(job, of_machines, redacts));
    // A transfer names each GPU that it has skipped.
    if (job.ranks.empty() || !has_id(of_machines, Id::gpu_busy)) {
        append(findings, check_skipped_gpus(job));
    }
    check_loaded_release(job, of_machines);
    merge_source(findings, std::move(of_machines), Sameness::subject);
    of_rails.items.push_back(Examined::checked(Examined::Kind::transfer, "NCCL", is_proved));
    of_rails.transferred = job.first.route().staged_channels == 0 ? Transferred::gpu_memory : Transferred::host_memory;
    return diagnose_findings(std::move(findings), policy, std::move(of_rails));
}

}  // namespace peermem
