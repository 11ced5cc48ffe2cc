// The status of a report, its reason, and the one step to take next.

#include <fmt/core.h>

#include <algorithm>

#include "findings/catalogue.hpp"
#include "os/text.hpp"
#include "report/rows/rows.hpp"

namespace peermem {
namespace {

std::optional<size_t> index_of(const Findings& findings, const std::function<bool(const Finding&)>& matches) {
    const auto found = std::ranges::find_if(findings, matches);
    return found == findings.end() ? std::nullopt : std::optional(static_cast<size_t>(found - findings.begin()));
}

std::optional<size_t> first_warning(const Findings& findings) {
    const auto warning = index_of(findings, [](const Finding& it) { return needs_action(it) && !it.remedies.empty(); });
    // An unconfigured interface has no address and a small MTU. The address must be fixed first.
    const auto no_address = index_of(findings, [](const Finding& it) {
        return it.id == Id::gid_index_wrong && it.is_given(Circumstance::undetermined);
    });
    return warning && no_address && findings[*warning].id == Id::mtu_small ? no_address : warning;
}

// Such a finding says only that the cause is elsewhere, or unknown.
bool is_only_a_symptom(Id id) {
    return catalogue_entry(id).follows_any_error || id == Id::log_unexplained;
}

void explain_failure(Conclusion& conclusion, const Findings& findings) {
    conclusion.status = Conclusion::Status::fail;
    conclusion.next_step = read_the_findings({});
    if (!blame_first(conclusion, findings, &Finding::is_error)) {
        blame_first(conclusion, findings, std::not_fn(&Finding::is_info));
        conclusion.notes.emplace_back("This is only a warning, but --fail-on warning makes it a failure.");
    }
}

void explain_missing_proof(Conclusion& conclusion, const Findings& findings) {
    const auto is_cause = [](const Finding& it) { return needs_action(it) && catalogue_entry(it.id).prevents_proof; };
    const auto is_suspicion = [](const Finding& it) {
        return it.id == Id::p2p_path_blocked || it.id == Id::log_unexplained;
    };
    if (!blame_first(conclusion, findings, is_cause) && blame_first(conclusion, findings, is_suspicion)) {
        conclusion.is_root_cause = false;
    }
    if (conclusion.finding && conclusion.status == Conclusion::Status::no_error_found) {
        conclusion.reason += " That is only a warning, but it would keep a transfer from being proved.";
    }
}

void take_next_step_from(const Finding& finding, Conclusion& conclusion) {
    if (!finding.remedies.empty()) {
        conclusion.next_step = finding.remedies.front();
    } else if (finding.id == Id::no_gpu || finding.id == Id::adapter_unsupported) {
        conclusion.next_step = use_another_machine();
    }
}

}  // namespace

bool is_proved(Verdict verdict) {
    return verdict == Verdict::gpudirect || verdict == Verdict::host_memory;
}

Conclusion proved(Verdict verdict, std::string_view extent, const MeasuredRate& rate) {
    const char* remark = rate.is_low ? ", which is slower than expected" : (rate.is_judged ? "" : " (rate not judged)");
    return {.status = Conclusion::Status::pass,
            .reason = fmt::format(
                "{} works{}{}", verdict == Verdict::gpudirect ? "GPUDirect RDMA" : "RDMA through host memory", extent,
                rate.figure.empty() ? ", and every transferred byte was verified."
                                    : fmt::format(" at {}{}. Every byte was verified.", rate.figure, remark)),
            .next_step = {Actor::user, "Run your job, and repeat this test after any driver or kernel change"},
            .shows_verdict = true,
            .measured = rate.figure};
}

Conclusion unproven(const char* reason, Remedy next_step, bool shows_verdict, const MeasuredRate& rate) {
    return {
        .reason = reason, .next_step = std::move(next_step), .shows_verdict = shows_verdict, .measured = rate.figure};
}

Remedy use_another_machine() {
    return {Actor::user, "Run peermem-check on a machine that has an NVIDIA GPU and an RDMA adapter"};
}

Remedy read_the_findings(const Diagnosis& diagnosis) {
    return {Actor::user, diagnosis.ignored.empty() ? "Fix the first finding below, then run the command again"
                                                   : "Run the command without --ignore to see the cause"};
}

bool needs_action(const Finding& finding) {
    return !finding.is_info() && !finding.follows && !finding.is_given(Circumstance::other_path_works);
}

bool blame_first(Conclusion& conclusion, const Findings& findings, const std::function<bool(const Finding&)>& matches) {
    const auto index = index_of(findings, matches);
    if (index) {
        conclusion.reason = first_sentence(findings[*index].summary);
        conclusion.finding = index;
        conclusion.is_root_cause = !is_only_a_symptom(findings[*index].id);
    }
    return index.has_value();
}

void complete_conclusion(Report& report) {
    const Findings& findings = report.diagnosis.findings;
    const bool is_faulty = report.diagnosis.verdict == Verdict::faulty;
    if (!report.conclusion && !is_faulty) {
        return;
    }
    Conclusion conclusion = report.conclusion.value_or(Conclusion());
    if (is_faulty) {
        explain_failure(conclusion, findings);
    } else if (conclusion.status != Conclusion::Status::pass && !conclusion.finding) {
        explain_missing_proof(conclusion, findings);
    }
    if (!conclusion.finding) {
        conclusion.finding = first_warning(findings);
    }
    if (conclusion.finding) {
        take_next_step_from(findings[*conclusion.finding], conclusion);
    }
    if (conclusion.status != Conclusion::Status::pass && !conclusion.measured.empty()) {
        conclusion.reason += " Measured: " + conclusion.measured + ".";
    }
    const Examination& examination = report.diagnosis.examination;
    if (const std::string omitted = describe_omissions(examination);
        !omitted.empty() && report.diagnosis.exit_code == ExitCode::success) {
        conclusion.reason += " Not examined: " + omitted + ".";
    }
    if (const auto unread = unreadable_parts(examination); !is_faulty && !unread.empty()) {
        conclusion.notes.push_back("These could not be examined: " + join(unread, "; ") + ".");
    }
    report.conclusion = std::move(conclusion);
}

}  // namespace peermem
