#include "explain/explain.hpp"

#include "check/commands.hpp"
#include "explain/lspci/rules.hpp"
#include "explain/rules/table.hpp"
#include "explain/scanner.hpp"
#include "os/input.hpp"

namespace peermem {
namespace {

std::optional<LspciCapture> capture_in(const LogFile& file) {
    try {
        return parse_lspci(file.lspci);
    } catch (const Malformed& error) {
        throw Error(ExitCode::usage, file.name + " cannot be used: " + error.what(),
                    "give the unedited output of: sudo lspci -vvv");
    }
}

}  // namespace

Report explain(const LogSummary& log, const CheckOptions& options) {
    Topology topology{{}, options};
    Findings findings;
    bool has_lspci = false;
    for (size_t file = 0; file < log.files.size(); ++file) {
        const std::string name = log.name_of(file);
        auto capture = capture_in(log.files[file]);
        if (!capture) {
            continue;
        }
        Findings its = check_capture(*capture, name, options);
        for (auto& finding : its) {
            if (log.files.size() > 1) {
                finding.evidence.push_back("in " + name);
            }
        }
        append(findings, std::move(its));
        has_lspci = true;
        if (capture->has_topology) {
            topology.machines.push_back({name, std::move(capture->machine)});
        }
    }
    if (!has_lspci && !is_recognised(log)) {
        throw Error(ExitCode::unproven, "nothing in the input was recognised",
                    "give the output of the job with NCCL_DEBUG=INFO, of dmesg, or of sudo lspci -vvv");
    }
    const bool has_tree = !topology.machines.empty();
    const bool has_only_pieces =
        has_lspci && !has_tree && !log.has(LogEvent::nccl) && !log.has(LogEvent::perftest_table);
    Diagnosis diagnosis = diagnose_findings(analyse_logs(log, std::move(findings), has_lspci), options.policy);
    if (diagnosis.verdict != Verdict::faulty && (has_only_pieces || has_id(diagnosis.findings, Id::log_unexplained))) {
        diagnosis.exit_code = ExitCode::unproven;
    }
    if (has_tree) {
        return {std::move(diagnosis), std::move(topology)};
    }
    const bool is_quiet = diagnosis.exit_code == ExitCode::success &&
                          std::all_of(diagnosis.findings.begin(), diagnosis.findings.end(),
                                      [](const Finding& it) { return it.severity == Severity::info; });
    topology.outcome =
        is_quiet ? "The log shows no error. Only a transfer proves a path: sudo peermem-check"
                 : "Start with the first finding. A log proves nothing; on the machine, run: sudo peermem-check";
    return {std::move(diagnosis), std::move(topology)};
}

Report explain_command(const std::vector<std::string>& names, const CheckOptions& options, bool redact,
                       const Deadline& deadline) {
    LogSummary log;
    log.redacts = redact;
    for (const auto& name : names) {
        Scanner scanner(log, name);
        stream_pasted(name, max_log_bytes, deadline, [&](std::string_view text) { scanner.add(text); });
        try {
            scanner.finish();
        } catch (const Malformed& error) {
            throw Error(ExitCode::usage, name + " cannot be used: " + error.what(), "give the part that matters");
        }
    }
    Report report = explain(log, options);
    if (auto* topology = std::get_if<Topology>(&report.details)) {
        topology->with_tree = false;
    }
    return report;
}

}  // namespace peermem
