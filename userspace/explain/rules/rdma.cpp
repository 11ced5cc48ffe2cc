// Queue pairs that cannot be connected, and completions with errors.

#include <fmt/core.h>

#include <set>

#include "explain/rules/log_analysis.hpp"
#include "findings/completion_status.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr double perftest_default_size = 65536;

Finding no_response(const char* summary) {
    return Finding(Id::roce_unreachable, "RDMA").with_summary(summary).with_remedies({remedy::test_two_nodes()});
}

Finding for_remote_access(const LogAnalysis& analysis, const LogMatch& line) {
    if (!contains(line.text, "syndrom")) {
        return path_blocked(
            "The remote end refused an access to its memory (IBV_WC_REM_ACCESS_ERR). Unless the remote process had "
            "freed that memory or exited, its GPU path is at fault.");
    }
    const bool stops_there = std::ranges::any_of(analysis.all(LogEvent::perftest_table), [](const LogMatch& it) {
        return it.last_size == perftest_default_size;
    });
    return Finding(Id::perftest_size_mismatch, "perftest")
        .with_summary(stops_there ? "The perftest server was started without -a, so the test fails above 65536 bytes. "
                                    "Neither the network nor the GPU is at fault."
                                  : "The perftest server was most likely started with a smaller message size. Less "
                                    "likely, its memory cannot be reached.");
}

Finding for_completion(const LogAnalysis& analysis, int status, const LogMatch& line) {
    switch (fault_behind_completion(status)) {
    case Id::p2p_path_blocked:
        if (status == completion::remote_access) {
            return for_remote_access(analysis, line);
        }
        if (status == completion::remote_operation) {
            return path_blocked("The remote adapter could not reach its GPU's memory (IBV_WC_REM_OP_ERR).");
        }
        if (analysis.is_gb10()) {
            break;
        }
        return path_blocked(
            "The adapter could not reach the GPU's memory (IBV_WC_LOC_PROT_ERR). This is not a network "
            "timeout.");
    case Id::mtu_mismatch:
        return Finding(Id::mtu_mismatch, "RDMA")
            .with_summary(
                "The remote end rejected a request as invalid (IBV_WC_REM_INV_REQ_ERR). Most likely the two "
                "ends use different RDMA MTUs; less likely, different message sizes.")
            .with_remedies({remedy::test_two_nodes()})
            .given(Circumstance::causes_failure);
    case Id::roce_unreachable:
        return no_response(
            analysis.has(LogEvent::infiniband) && !analysis.has(LogEvent::roce)
                ? "The remote adapter did not respond (IBV_WC_RETRY_EXC_ERR). Likely causes, in order: a link that is "
                  "down or flaps; adapters on separate fabrics; congestion; a peer that died."
                : "The remote adapter did not respond (IBV_WC_RETRY_EXC_ERR). Likely causes, in order: a wrong "
                  "GID index; subnets or routing; a switch that drops packets; a peer that died.");
    case Id::flush_secondary_error:
        return {Id::flush_secondary_error, "RDMA"};
    default:
        break;
    }
    return Finding(Id::adapter_failed, "RDMA").with_summary("The adapter failed a work request.");
}

// If several connections fail and all have one host in common, blame that host and not the fabric.
void name_endpoints(LogAnalysis& analysis, Finding& finding, double status) {
    std::set<std::pair<std::string, std::string>> connections;
    std::vector<std::string> adapters;
    for (const auto& line : analysis.all(LogEvent::completion)) {
        if (line.number == status && !line.name.empty() && !line.origin.host.empty()) {
            const std::string reporter = analysis.host_name(line.origin.host);
            connections.emplace(reporter, analysis.host_name(line.name));
            add_once(adapters, analysis.log().excerpt(line.detail));
        }
    }
    std::erase(adapters, "");
    if (connections.empty()) {
        return;
    }
    const auto [reporter, peer] = *connections.begin();
    for (const auto& host : {peer, reporter}) {
        std::set<std::string> others;
        for (const auto& [from, to] : connections) {
            others.insert(from == host ? to : (to == host ? from : ""));
        }
        if (others.size() > 1 && !others.contains("")) {
            finding.subject = host;
            finding.hosts = {host};
            finding
                .with_summary(
                    "This host does not answer RDMA packets (IBV_WC_RETRY_EXC_ERR). Every failed connection involves "
                    "this host, so its port or cable is probably faulty, or its ranks died.")
                .with_evidence("the other ends were " + some_of({others.begin(), others.end()}))
                .with_remedies({{Actor::administrator, "Check that host, and read its ranks' output",
                                 "sudo peermem-check --passive"},
                                remedy::test_the_cluster()});
            break;
        }
    }
    if (finding.hosts.empty()) {
        finding.hosts = {reporter, peer};
        finding.with_evidence(fmt::format("{} got no answer from {}", reporter, peer));
    }
    finding.with_evidence(adapters.empty() ? "" : "the errors were reported by " + some_of(adapters));
}

void read_completions(LogAnalysis& analysis) {
    std::set<double> seen{0};
    for (const auto& line : analysis.all(LogEvent::completion)) {
        if (!seen.insert(line.number).second) {
            continue;
        }
        constexpr double max_status = 255;
        const auto status = static_cast<int>(std::min(line.number, max_status));
        Finding finding = for_completion(analysis, status, line);
        if (const auto vendor = line.vendor_code; vendor > 0) {
            finding.evidence = {
                fmt::format("status {} with vendor code {:#x}, which NCCL prints as {}", status, vendor, vendor)};
        }
        if (status == completion::retries_exceeded) {
            name_endpoints(analysis, finding, line.number);
        }
        analysis.add(finding,
                     {&line, status == completion::remote_access ? analysis.first(LogEvent::perftest_table) : nullptr});
    }
}

void read_routes(LogAnalysis& analysis) {
    for (const auto& line : analysis.all(LogEvent::route_failed)) {
        const double error = line.number;
        if (error == ETIMEDOUT || error == ENETUNREACH || error == EHOSTUNREACH) {
            analysis.add(
                no_response(
                    "The remote port's address could not be resolved. Likely causes, in order: the ports are in "
                    "different subnets; a wrong GID index; a link that is down."),
                {&line});
        } else if (error != 0 || analysis.all(LogEvent::route_failed).size() == 1) {
            analysis.add(
                Finding(Id::gid_index_wrong, "NCCL_IB_GID_INDEX")
                    .with_summary("The queue pair could not be connected to the remote address. Most likely the GID "
                                  "index names an empty entry, or one whose type differs from the peer's; less likely, "
                                  "the peer is in another subnet.")
                    .with_remedies({{Actor::user, "Let NCCL 2.21 or later choose the index", "unset NCCL_IB_GID_INDEX"},
                                    remedy::test_two_nodes()}),
                {&line});
        }
    }
}

}  // namespace

Finding path_blocked(const char* symptom) {
    return Finding(Id::p2p_path_blocked, "GPUDirect")
        .with_summary(symptom)
        .with_note(
            "Likely causes, in order: ACS on the bridges between GPU and adapter; IOMMU translation; a virtual "
            "machine without ATS; a chipset without peer-to-peer reads.")
        .with_remedies({remedy::run_the_check(), remedy::disable_gpudirect_meanwhile()});
}

void check_rdma_events(LogAnalysis& analysis) {
    read_completions(analysis);
    read_routes(analysis);
}

}  // namespace peermem
