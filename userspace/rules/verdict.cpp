#include "rules/verdict.hpp"

#include <algorithm>

#include "findings/catalogue.hpp"
#include "rules/table.hpp"

namespace peermem {
namespace {

// Makes it an error that a required path was not proved. If the cause is known, its finding becomes the error.
void enforce(std::string_view required, bool is_direct, Findings& findings) {
    if (has_error(findings)) {
        return;
    }
    for (auto& finding : findings) {
        const bool is_obstacle = !finding.is_info() && catalogue_entry(finding.id).prevents_proof;
        finding.given(Circumstance::path_required,
                      is_obstacle || (finding.id == Id::gpudirect_unsupported && is_direct));
    }
    if (!has_error(findings)) {
        findings.push_back(Finding(Id::path_unproven, std::string(required))
                               .with_summary("This path was required, but was not proved.")
                               .with_remedies({})
                               .given(Circumstance::path_required));
    }
}

bool data_direct_failed(const TransferResult& result) {
    return !result.is_ok() && (result.spec.wants_data_direct() || result.spec.remote_wants_data_direct());
}

Proved proved_by(const Run& run) {
    if (!run.moves_data()) {
        return run.kind == RunKind::offline ? Proved::nothing : Proved::not_asked;
    }
    const auto& required = run.options.required;
    // An error that is ignored must not turn into a pass.
    if (!std::ranges::all_of(required, [&](Path path) { return run.proves(path); }) ||
        (run.options.requires_gpudirect && !run.proves_gpudirect()) || (run.remote && !run.remote->problem.empty()) ||
        std::ranges::any_of(run.transfers, &Outcome::went_wrong) ||
        std::ranges::any_of(run.transfers, data_direct_failed) ||
        std::ranges::any_of(run.gaps(), [&](const Gap& gap) { return run.prevents_a_pass(gap); })) {
        return Proved::nothing;
    }
    const auto& proofs = run.plan.proofs;
    const bool all_proved = !proofs.empty() && std::ranges::all_of(proofs, [&](const TransferSpec& spec) {
        return run.is_proved(spec) || run.has_alternative_path(spec);
    });
    if (all_proved && run.proves_gpudirect()) {
        return Proved::gpudirect;
    }
    const bool skipped_a_capable_gpu = std::ranges::any_of(run.plan.busy, &Gpu::has_gpudirect);
    if (std::ranges::any_of(required, is_gpudirect) || run.options.requires_gpudirect) {
        return Proved::gpudirect;
    }
    return (all_proved && !skipped_a_capable_gpu) || !required.empty() ? Proved::host_memory : Proved::nothing;
}

}  // namespace

Diagnosis diagnose(const Snapshot& snapshot, const Run& run) {
    Findings findings = apply_rules(snapshot, run);
    // An unfinished run is unproven, not failed, even if the path was required.
    const bool finished = std::ranges::none_of(run.transfers, was_not_finished);
    for (const Path required : run.options.required) {
        if (finished && !run.proves(required)) {
            enforce(name_of(required), is_gpudirect(required), findings);
        }
    }
    if (finished && run.options.requires_gpudirect && !run.proves_gpudirect()) {
        enforce("gpudirect", true, findings);
    }

    return diagnose_findings(std::move(findings), run.options.policy, proved_by(run));
}

}  // namespace peermem
