#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "os/regex.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// Whether the address is local to each machine: loopback, link-local, or the default bridge of Docker or libvirt.
bool is_local(std::string_view address) {
    static const Regex local(
        R"((?:::ffff:)?(?:127\.|169\.254\.|172\.1[78]\.0\.1$|192\.168\.122\.1$)|::1$|fe80:|localhost)");
    return local.match_at_start(address).has_value();
}

bool has_dead_process(LogAnalysis& analysis) {
    constexpr std::array crash_ids{Id::rank_crashed,  Id::gpu_out_of_memory, Id::cuda_failed,
                                   Id::shm_too_small, Id::open_files_limit,  Id::job_misconfigured};
    return std::ranges::any_of(analysis.findings(), [&](const Finding& it) { return contains(crash_ids, it.id); });
}

Finding wrong_interface(const LogAnalysis& analysis, const LogMatch& line) {
    const bool is_gloo = analysis.has(LogEvent::gloo_unconnected) || contains_any(line.text, {"gloo", "SO_ERROR"});
    const bool is_ucx = contains(line.text, "dest_addr=");
    const char* variable = is_gloo ? "GLOO_SOCKET_IFNAME" : (is_ucx ? "UCX_NET_DEVICES" : "NCCL_SOCKET_IFNAME");
    return Finding(Id::socket_ifname_wrong, variable)
        .with_summary(
            fmt::format("The ranks cannot reach each other over TCP. Most likely {} chose an interface that the "
                        "other nodes cannot reach; less likely, a firewall blocks the connection.",
                        is_gloo ? "Gloo" : (is_ucx ? "UCX" : "NCCL")));
}

// A rank that starts before its peer retries for a while, so retries count only if the job did not continue.
const LogMatch* failed_connection(const LogAnalysis& analysis) {
    const bool continued = analysis.run().succeeded() || analysis.has(LogEvent::progress);
    const auto* failed = analysis.first_of({LogEvent::connect_failed, LogEvent::gloo_unconnected});
    return failed != nullptr || continued ? failed : analysis.first(LogEvent::connect_retried);
}

}  // namespace

void check_connections(LogAnalysis& analysis) {
    const auto* line = failed_connection(analysis);
    if (line == nullptr) {
        return;
    }
    const double error = line->number;
    const bool is_gloo = analysis.has(LogEvent::gloo_unconnected);
    // A dead process refuses connections, or drops them.
    const bool was_answered =
        error == ECONNREFUSED || error == ECONNRESET || (is_gloo && analysis.has(LogEvent::peer_gone));
    const bool may_be_dead = was_answered || error == ECONNABORTED || error == 0;
    const bool is_suspect = is_local(line->name) || analysis.local_bootstrap() != nullptr || !was_answered ||
                            (is_gloo && error == ECONNREFUSED);
    if (is_suspect && !(may_be_dead && has_dead_process(analysis))) {
        analysis.add(wrong_interface(analysis, *line), {line, analysis.local_bootstrap()});
    }
}

void check_lost_peers(LogAnalysis& analysis) {
    analysis.add_if_seen(Finding(Id::peer_unreachable, "rendezvous")
                             .with_summary("Not all ranks joined the rendezvous, so RDMA was never tried. Likely "
                                           "causes, in order: a node that was not started or had failed; a wrong "
                                           "address or port; a firewall.")
                             .with_remedies({{Actor::user,
                                              "Check that every node was started, with the same address and "
                                              "port, and that it can reach that port"},
                                             remedy::explain_all_ranks()}),
                         analysis.first(LogEvent::rendezvous_failed));
    const auto* refused = analysis.has_found(Id::socket_ifname_wrong) ? nullptr : failed_connection(analysis);
    if (analysis.has(LogEvent::peer_gone) || refused != nullptr) {
        Finding finding =
            Finding(Id::peer_unreachable, "another rank")
                .with_summary("Another rank exited or never started. The reason is in that rank's output.")
                .with_remedies({remedy::explain_all_ranks()});
        for (const auto* line : {analysis.first(LogEvent::peer_gone), refused}) {
            if (line != nullptr && !line->name.empty() && !is_local(line->name) && finding.hosts.empty()) {
                finding.hosts = {analysis.host_name(line->name)};
                finding.with_evidence("that rank was on " + finding.hosts[0]);
            }
        }
        analysis.add(finding, {analysis.first(LogEvent::peer_gone), refused});
    }
}

}  // namespace peermem
