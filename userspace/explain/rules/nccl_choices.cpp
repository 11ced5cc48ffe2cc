// Which network NCCL has chosen, and whether it uses GPUDirect.

#include "explain/rules/log_analysis.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

void read_socket_fallback(LogAnalysis& analysis) {
    const auto* sockets = analysis.first_of({LogEvent::socket_channel, LogEvent::socket_network});
    const auto* why = analysis.first_of({LogEvent::no_verbs_library, LogEvent::nccl_no_adapter});
    if (analysis.is_on_one_node()) {
        analysis.add_if_seen(harmless("no RDMA device", "This job runs on one machine, and does not use the network."),
                             why);
        return;
    }
    if (sockets == nullptr && why == nullptr) {
        return;
    }
    if (analysis.has(LogEvent::no_verbs_library)) {
        analysis.add(Finding(Id::verbs_provider_missing, "libibverbs")
                         .with_summary("libibverbs is not installed where the job runs.")
                         .given(Circumstance::not_fatal),
                     {why});
    } else if (analysis.has(LogEvent::hca_set) && why != nullptr) {
        analysis.add(Finding(Id::hca_selection_wrong, "NCCL_IB_HCA").given(Circumstance::not_fatal),
                     {analysis.first(LogEvent::hca_set), why});
    }
    Finding fallback(Id::nccl_socket_fallback, "NCCL");
    if (const auto* disabled = analysis.first(LogEvent::ib_disabled)) {
        analysis.add(fallback.with_note("NCCL_IB_DISABLE turns RDMA off.")
                         .with_remedies({{Actor::user, "Remove the setting", "unset NCCL_IB_DISABLE"}}),
                     {sockets, disabled});
    } else {
        analysis.add(
            fallback.with_note("NCCL found no RDMA device. Likely causes, in order: the adapter was not passed "
                               "into the container; its verbs driver is missing; its port is down."),
            {sockets, why});
    }
}

Finding efa_unavailable() {
    return Finding(Id::efa_failed, "libfabric")
        .with_summary(
            "aws-ofi-nccl found no EFA device that it can use. Likely causes, in order: none was passed into "
            "the container; the instance has none attached; libfabric lacks the provider.");
}

// Many images include aws-ofi-nccl, which logs a failure on every machine outside AWS.
void read_ofi(LogAnalysis& analysis) {
    const auto* line = analysis.first(LogEvent::ofi_unavailable);
    const bool continues = analysis.has(LogEvent::socket_network) || analysis.has(LogEvent::infiniband) ||
                           analysis.has(LogEvent::roce) || analysis.has(LogEvent::nccl_no_adapter);
    if (line != nullptr && !analysis.is_on_one_node() && (analysis.has(LogEvent::aws) || !continues)) {
        analysis.add_suspect(efa_unavailable().given(Circumstance::not_fatal), {line});
    } else {
        analysis.add_if_seen(harmless("aws-ofi-nccl", "The plug-in is only needed between nodes on AWS."), line);
    }
}

Finding without_a_network(const LogAnalysis& analysis, const LogMatch& line) {
    if (contains_any(line.name, {"OFI", "Libfabric"}) ||
        (line.name.empty() && analysis.has(LogEvent::ofi_unavailable))) {
        return efa_unavailable();
    }
    if (analysis.has(LogEvent::no_verbs_library)) {
        return Finding(Id::verbs_provider_missing, "libibverbs")
            .with_summary("libibverbs is not installed where the job runs.");
    }
    if (analysis.has(LogEvent::hca_set)) {
        return {Id::hca_selection_wrong, "NCCL_IB_HCA"};
    }
    if (analysis.has(LogEvent::nccl_no_adapter) || line.name == "IB") {
        return fatal(Id::no_rdma_device, "RDMA", "NCCL_NET asks for RDMA, and NCCL found no adapter that it can use.")
            .with_remedies({{Actor::user, "Unset NCCL_NET, or run this check where the job runs to see what is missing",
                             "peermem-check --passive"}});
    }
    return Finding(Id::job_misconfigured, "NCCL_NET")
        .with_summary("NCCL could not start the network that NCCL_NET names. Its plug-in or its devices are missing.");
}

}  // namespace

void check_gpudirect_choice(LogAnalysis& analysis) {
    const auto* line = analysis.first(LogEvent::gdr_disabled);
    if (line == nullptr || analysis.has(LogEvent::gdr_enabled) || analysis.has(LogEvent::gdr_in_use) ||
        analysis.has(LogEvent::distant)) {
        return;
    }
    if (analysis.is_gb10()) {
        analysis.add(harmless("GDR 0", "A GB10 has no GPUDirect RDMA, and reaches its full bandwidth without it."),
                     {line});
    } else if (gpu_without_gpudirect(analysis) != nullptr) {
        analysis.add(gpudirect_unsupported(analysis), {gpu_without_gpudirect(analysis), line});
    } else if (analysis.largest(LogEvent::nodes) == 1 || analysis.has(LogEvent::nccl_no_adapter) ||
               analysis.has(LogEvent::socket_network)) {
        analysis.add(harmless("GDR 0", "This job sends nothing through an RDMA adapter."), {line});
    } else if (analysis.has(LogEvent::module_listed)) {
        analysis.add(Finding(Id::nccl_cannot_detect, "NCCL")
                         .with_note("On Linux 6.6 and later, no release before 2.23 detects it.")
                         .with_remedies({{Actor::user, "See what each release of NCCL would detect on that machine",
                                          "peermem-check --passive"}}),
                     {line, analysis.first(LogEvent::module_listed)});
    } else {
        analysis.add(Finding(Id::peermem_not_loaded, "nvidia_peermem")
                         .with_summary("NCCL copies through host memory instead of using GPUDirect. Likely causes, in "
                                       "order: neither a peer-memory module nor dma-buf; an NCCL too old to detect "
                                       "them; a GPU far from its adapter.")
                         .with_remedies({remedy::identify_the_cause()})
                         .given(Circumstance::not_fatal),
                     {line});
    }
}

void check_network_choice(LogAnalysis& analysis) {
    read_ofi(analysis);
    if (const auto* line = analysis.first(LogEvent::no_network); line == nullptr) {
        read_socket_fallback(analysis);
    } else if (!analysis.has_found(Id::socket_ifname_wrong)) {
        analysis.add(without_a_network(analysis, *line),
                     {line, analysis.first_of({LogEvent::no_verbs_library, LogEvent::nccl_no_adapter})});
    }
}

}  // namespace peermem
