#include "explain/rules/table.hpp"

#include <algorithm>
#include <utility>

#include "explain/rules/log_analysis.hpp"

namespace peermem {
namespace {

using enum Id;

struct Chain {
    Id effect;
    // The first of them that the log shows is its cause. None means any error that is not itself such an effect.
    std::vector<Id> causes;
};

const std::vector<Chain>& chains() {
    static const std::vector<Id> of_a_build{kernel_headers_missing, nvidia_symbols_missing, dkms_symvers_format,
                                            ib_core_no_peer_api};
    static const std::vector<Id> of_no_module{gpudirect_unsupported,  secure_boot_key,   symbol_version_mismatch,
                                              ib_core_no_peer_api,    peermem_stub,      nvidia_symbols_missing,
                                              kernel_headers_missing, dkms_build_failed, peermem_not_built};
    static const std::vector<Chain> all{
        {dkms_build_failed, of_a_build},
        {next_kernel_unready, {kernel_headers_missing, dkms_build_failed}},
        {peermem_not_built, {kernel_headers_missing, nvidia_symbols_missing, dkms_symvers_format, dkms_build_failed}},
        {peermem_not_loaded, of_no_module},
        {gpu_mr_bad_address, of_no_module},
        {gpu_mr_bad_address, {peermem_not_loaded, bar1_too_small, nic_mkeys_exhausted}},
        {memlock, {nic_mkeys_exhausted, bar1_too_small}},
        {library_not_found, {mpi_cxx_link}},
        {no_gpu, {secure_boot_key, reload_needed, hardware_missing}},
        {no_rdma_device, {verbs_provider_missing, rdma_device_inaccessible, port_down}},
        {nccl_socket_fallback,
         {verbs_provider_missing, rdma_device_inaccessible, hca_selection_wrong, port_down, no_rdma_device}},
        {p2p_path_blocked, {acs_redirect, iommu_translating, hardware_missing}},
        {bandwidth_low, {nccl_socket_fallback, pcie_link_downtrained, acs_redirect, subnet_shared}},
        {roce_unreachable,
         {port_down, gid_index_wrong, p2p_path_blocked, hardware_missing, subnet_shared, mtu_mismatch}},
        {collective_timeout, {rank_crashed}},
        {collective_timeout, {}},
        {flush_secondary_error, {}},
        {peer_unreachable, {}},
    };
    return all;
}

bool is_only_an_effect(Id id) {
    return id == collective_timeout || id == flush_secondary_error || id == peer_unreachable;
}

Finding* find(Findings& findings, Id id) {
    const auto found = std::find_if(findings.begin(), findings.end(),
                                    [&](const Finding& it) { return it.id == id && it.severity != Severity::info; });
    return found == findings.end() ? nullptr : &*found;
}

Finding* first_true_error(Findings& findings) {
    const auto found = std::find_if(findings.begin(), findings.end(), [](const Finding& it) {
        return it.severity == Severity::error && !is_only_an_effect(it.id);
    });
    return found == findings.end() ? nullptr : &*found;
}

// The report has one level, so an effect of an effect stands under the root.
void link(Findings& findings, Finding* cause, Finding* effect) {
    if (cause == nullptr || effect == nullptr || effect->follows) {
        return;
    }
    const Finding::Name root = cause->follows.value_or(Finding::Name{cause->id, cause->subject});
    const Finding::Name its_name{effect->id, effect->subject};
    if (root == its_name) {
        return;
    }
    for (auto& finding : findings) {
        if (&finding == effect || finding.follows == its_name) {
            finding.follows = root;
        } else if (Finding::Name{finding.id, finding.subject} == root) {
            finding.severity = std::min(finding.severity, effect->severity);
        }
    }
}

// Programs often crash while they clean up after an error, and a peer's death looks like a dead wire.
void place_the_crash(const LogSummary& log, Findings& findings) {
    const auto* crash = log.has(LogEvent::crash) ? log.first(LogEvent::crash) : log.first(LogEvent::crashed_rank);
    Finding* crashed = find(findings, rank_crashed);
    if (crashed == nullptr) {
        return;
    }
    const auto* completion = log.first(LogEvent::completion);
    if (crash == nullptr || completion == nullptr || !log.has(LogEvent::crash) ||
        completion->position.file != crash->position.file || comes_before(*crash, *completion)) {
        link(findings, crashed, find(findings, roce_unreachable));
    }
    for (auto& other : findings) {
        if (other.severity == Severity::error && other.id != rank_crashed && !is_only_an_effect(other.id) &&
            !other.follows) {
            link(findings, &other, crashed);
        }
    }
}

void link_all(const LogSummary& log, Findings& findings) {
    order_by_cause(findings);
    place_the_crash(log, findings);
    for (const auto& [effect, causes] : chains()) {
        for (const Id cause : causes) {
            link(findings, find(findings, cause), find(findings, effect));
        }
        if (causes.empty()) {
            link(findings, first_true_error(findings), find(findings, effect));
        }
    }
    link(findings, find(findings, collective_timeout), find(findings, peer_unreachable));
}

void report_unexplained(LogAnalysis& analysis) {
    const LogSummary& log = analysis.log();
    const bool warned =
        log.of(LogEvent::warning).count > log.of(LogEvent::benign_event).count && !log.has(LogEvent::bus_rate);
    if ((warned || log.has(LogEvent::failure)) && !has_error(analysis.findings())) {
        analysis.add({log_unexplained,
                      Severity::warning,
                      "log",
                      "something failed, and no line that we know says why",
                      {},
                      {{Actor::user,
                        "run the job with NCCL_DEBUG=INFO and give the logs of all ranks; this compares two nodes as a "
                        "job sees them",
                        "peermem-check transfer HOST"}}},
                     {warned ? log.first(LogEvent::warning) : nullptr, log.first(LogEvent::failure)});
    }
}

}  // namespace

void LogAnalysis::add(Finding finding, Quotes quotes) {
    const auto same = std::find_if(findings_.begin(), findings_.end(), [&](const Finding& it) {
        return it.id == finding.id && it.devices.empty() && it.id != harmless_line;
    });
    std::vector<std::string> notes = std::exchange(finding.evidence, {});
    Finding& kept = same != findings_.end() ? *same : findings_.emplace_back(finding);
    kept.severity = std::min(kept.severity, finding.severity);
    for (const auto* quote : quotes) {
        if (quote != nullptr && std::count(kept.evidence.begin(), kept.evidence.end(), log_.quote(*quote)) == 0) {
            kept.evidence.push_back(log_.quote(*quote));
        }
    }
    kept.evidence.insert(kept.evidence.end(), notes.begin(), notes.end());
}

void LogAnalysis::add_harmless(const char* subject, const char* why, const LogMatch* line) {
    if (line != nullptr) {
        add({harmless_line, Severity::info, subject, std::string("this looks alarming and is harmless: ") + why},
            {line});
    }
}

bool is_recognised(const LogSummary& log) {
    // These stand in all kinds of text.
    constexpr std::array weak{LogEvent::lspci, LogEvent::traceback,         LogEvent::ranks,
                              LogEvent::nodes, LogEvent::memlock_unlimited, LogEvent::expandable};
    for (size_t i = 0; i < log.summaries.size(); ++i) {
        if (log.summaries[i].count > 0 && std::count(weak.begin(), weak.end(), static_cast<LogEvent>(i)) == 0) {
            return true;
        }
    }
    return false;
}

Findings analyse_logs(const LogSummary& log, Findings from_lspci, bool has_lspci) {
    LogAnalysis analysis(log, std::move(from_lspci));
    check_direct_events(analysis);
    check_module_events(analysis);
    check_memory_events(analysis);
    check_fabric_events(analysis, has_lspci);
    check_rate_events(analysis);
    check_job_events(analysis);
    report_unexplained(analysis);
    link_all(log, analysis.findings());
    return std::move(analysis.findings());
}

}  // namespace peermem
