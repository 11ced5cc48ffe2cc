// Pass, fail or not proved; why; and the one step to take next.

#include <algorithm>
#include <functional>

#include "findings/catalogue.hpp"
#include "os/text.hpp"
#include "report/rows/rows.hpp"

namespace peermem {
namespace {

using enum Conclusion::Status;

constexpr const char* data_direct_note = "The dma-buf transfers went through Data Direct, as NCCL's do.";

template <class Predicate>
std::optional<size_t> index_of(const Findings& findings, Predicate predicate) {
    const auto found = std::ranges::find_if(findings, predicate);
    return found == findings.end() ? std::nullopt : std::optional(static_cast<size_t>(found - findings.begin()));
}

bool needs_action(const Finding& finding) {
    return !finding.is_info() && !finding.follows && !finding.is_given(Circumstance::other_path_works);
}

std::optional<size_t> first_warning(const Findings& findings) {
    const auto warning = index_of(findings, [](const Finding& it) { return needs_action(it) && !it.remedies.empty(); });
    // Interfaces that were never configured lack both, and there is no link to tune until they have addresses.
    const auto no_address = index_of(findings, [](const Finding& it) {
        return it.id == Id::gid_index_wrong && it.is_given(Circumstance::undetermined);
    });
    return warning && no_address && findings[*warning].id == Id::mtu_small ? no_address : warning;
}

// These say only that the cause is elsewhere, or unknown.
bool is_only_a_symptom(Id id) {
    return catalogue_entry(id).follows_any_error || id == Id::log_unexplained;
}

void blame(Conclusion& conclusion, const Findings& findings, size_t index) {
    conclusion.reason = first_sentence(findings[index].summary);
    conclusion.finding = index;
    conclusion.is_root_cause = !is_only_a_symptom(findings[index].id);
}

Conclusion proved(Verdict verdict, const char* extent) {
    return {.status = pass,
            .reason = (verdict == Verdict::gpudirect ? "GPUDirect RDMA works" : "RDMA through host memory works") +
                      std::string(extent) + ", and every transferred byte was verified.",
            .next_step = {Actor::user, "Run your job, and repeat this test after any driver or kernel change"},
            .shows_verdict = true};
}

Conclusion unproven(const char* reason, Remedy next_step, bool shows_verdict = false) {
    return {.status = not_proved, .reason = reason, .next_step = std::move(next_step), .shows_verdict = shows_verdict};
}

Remedy use_another_machine() {
    return {Actor::user, "Run peermem-check on a machine that has an NVIDIA GPU and an RDMA adapter"};
}

Remedy read_the_findings(const Diagnosis& diagnosis) {
    return {Actor::user, diagnosis.ignored.empty() ? "Deal with the first finding below, then run the command again"
                                                   : "Run the command without --ignore to see the cause"};
}

Conclusion without_proof(const Diagnosis& diagnosis, const CheckDetails& details) {
    const Remedy check = remedy::run_the_check().wording(details.snapshot.platform.system);
    if (details.offline) {
        return unproven("No error was found, but a snapshot or a copy of a machine cannot prove a transfer.", check,
                        true);
    }
    if (!details.run.moves_data()) {
        return unproven("No error was found, but a passive check transfers no data.", check, true);
    }
    if (!diagnosis.ignored.empty()) {
        return unproven("Some findings were ignored, and not every path passed.", read_the_findings(diagnosis), true);
    }
    return unproven("No error was found, but no GPU memory was transferred.", use_another_machine(), true);
}

// Each of these gives the conclusion for the case that no finding decides it.
std::optional<Conclusion> baseline(const Diagnosis& diagnosis, const CheckDetails& details) {
    if (diagnosis.verdict != Verdict::gpudirect && diagnosis.verdict != Verdict::host_memory) {
        return without_proof(diagnosis, details);
    }
    Conclusion conclusion = proved(diagnosis.verdict, "");
    if (details.run.has_loopback()) {
        conclusion.next_step = remedy::test_two_nodes();
        conclusion.notes.emplace_back("This was a loopback test, so the cable was not tested.");
    } else if (details.run.remote) {
        conclusion.next_step = {Actor::user, "Test NCCL between the two",
                                "peermem-check nccl " + details.run.remote->host};
    }
    if (std::ranges::any_of(details.run.transfers, [](const TransferResult& result) {
            return result.used_data_direct() || result.remote_used_data_direct();
        })) {
        conclusion.notes.emplace_back(data_direct_note);
    }
    if (const auto ports = as_for_a_job(details.snapshot, details.run.options).excluded_ports; !ports.empty()) {
        conclusion.notes.push_back("NCCL_IB_HCA leaves out these ports, so they were not tested: " +
                                   some_of({ports.begin(), ports.end()}) + ".");
    }
    if (!details.run.plan.busy.empty()) {
        conclusion.notes.emplace_back("Busy GPUs were not tested.");
    }
    return conclusion;
}

std::optional<Conclusion> baseline(const Diagnosis& diagnosis, const ClusterRun& run) {
    if (diagnosis.verdict == Verdict::gpudirect || diagnosis.verdict == Verdict::host_memory) {
        Conclusion conclusion = proved(diagnosis.verdict, " on every node and rail");
        const auto uses_data_direct = [](const Member& member) {
            return std::ranges::any_of(member.rails, [](const Rail& rail) { return rail.device.data_direct; });
        };
        if (std::ranges::any_of(run.members, uses_data_direct)) {
            conclusion.notes.emplace_back(data_direct_note);
        }
        return conclusion;
    }
    return unproven("No error was found, but not every node and rail passed.",
                    {Actor::administrator, "Run the check on a node that did not pass", "sudo peermem-check"}, true);
}

std::optional<Conclusion> baseline(const Diagnosis& /*diagnosis*/, const Fleet& /*fleet*/) {
    return unproven("No error was found on any node, but snapshots cannot prove a transfer.",
                    remedy::test_the_cluster(), true);
}

std::optional<Conclusion> baseline(const Diagnosis& diagnosis, const Topology& topology) {
    if (topology.machines.empty() && diagnosis.exit_code == ExitCode::unproven) {
        return unproven("The input is too incomplete to analyse.",
                        catalogue_entry(Id::capture_incomplete).remedies.front());
    }
    return unproven(topology.machines.empty()
                        ? "The log has no known error message, but only a transfer proves a path."
                        : "No error was found on the PCIe paths, but only a transfer proves them.",
                    remedy::run_the_check());
}

std::optional<Conclusion> baseline(const Diagnosis& /*diagnosis*/, const ModuleTree& /*tree*/) {
    return unproven("No error was found in the module files, but only a transfer proves the path.",
                    remedy::run_the_check());
}

// The commands that only change the machine say what they did, unless they fail.
std::optional<Conclusion> baseline(const Diagnosis& diagnosis, const auto& /*details*/) {
    return diagnosis.verdict == Verdict::faulty ? std::optional(Conclusion()) : std::nullopt;
}

Conclusion baseline_of_job(const Diagnosis& diagnosis, const NcclJob& job) {
    if (diagnosis.verdict != Verdict::gpudirect && diagnosis.verdict != Verdict::host_memory) {
        return unproven(job.first.passed()
                            ? "NCCL's collectives were verified, but not on every path that they should take."
                            : "NCCL's collectives did not run to their end.",
                        read_the_findings(diagnosis), true);
    }
    Conclusion conclusion = proved(diagnosis.verdict, " in NCCL");
    if (job.is_one_machine) {
        conclusion.next_step = {Actor::user, "Test NCCL with a second machine", "peermem-check nccl HOST"};
        conclusion.notes.emplace_back("All ranks were on one machine, so the link to another was not tested.");
    }
    if (std::ranges::any_of(job.nodes, &NcclNode::has_busy_gpus)) {
        conclusion.notes.emplace_back("Busy GPUs were not tested.");
    }
    return conclusion;
}

void explain_failure(Conclusion& conclusion, const Findings& findings) {
    const auto error = index_of(findings, [](const Finding& it) { return it.is_error(); });
    conclusion.status = fail;
    conclusion.next_step = {Actor::user, "Deal with the first finding below, then run the command again"};
    blame(conclusion, findings, error ? *error : index_of(findings, std::not_fn(&Finding::is_info)).value());
    if (!error) {
        conclusion.notes.emplace_back("This is only a warning, but --fail-on warning makes it a failure.");
    }
}

void explain_missing_proof(Conclusion& conclusion, const Findings& findings, bool is_from_a_log) {
    // The question about a log is what went wrong, so there even a suspicion is the answer.
    const auto cause = index_of(findings, [&](const Finding& it) {
        return is_from_a_log ? needs_action(it) : needs_action(it) && catalogue_entry(it.id).prevents_proof;
    });
    const auto suspicion = index_of(
        findings, [](const Finding& it) { return it.id == Id::p2p_path_blocked || it.id == Id::log_unexplained; });
    if (cause || suspicion) {
        blame(conclusion, findings, cause ? *cause : suspicion.value());
        conclusion.is_root_cause &= cause.has_value();
    }
}

// NCCL runs even without an adapter, so what kept it from running comes before what the machines lack.
std::optional<size_t> obstacle_to_job(const Findings& findings, const std::optional<NcclJob>& job) {
    if (!job || (!job->ranks.empty() && job->first.fault() != RankFault::no_memory)) {
        return std::nullopt;
    }
    const Id obstacle = job->ranks.empty() ? Id::gpu_busy : Id::path_unproven;
    return index_of(findings, [&](const Finding& it) { return it.id == obstacle && it.subject == "NCCL"; });
}

}  // namespace

std::optional<Conclusion> conclusion_of(const CommandResult& result) {
    const Diagnosis& diagnosis = result.diagnosis;
    const Findings& findings = diagnosis.findings;
    auto conclusion =
        result.nccl ? baseline_of_job(diagnosis, *result.nccl)
                    : std::visit([&](const auto& details) { return baseline(diagnosis, details); }, result.details);
    if (!conclusion) {
        return std::nullopt;
    }
    if (diagnosis.verdict == Verdict::faulty) {
        explain_failure(*conclusion, findings);
    } else if (const auto obstacle = obstacle_to_job(findings, result.nccl)) {
        blame(*conclusion, findings, *obstacle);
    } else if (conclusion->status == not_proved) {
        const auto* topology = std::get_if<Topology>(&result.details);
        explain_missing_proof(*conclusion, findings, topology != nullptr && topology->machines.empty());
    }
    if (!conclusion->finding) {
        conclusion->finding = first_warning(findings);
    }
    if (conclusion->finding) {
        const Finding& finding = findings[*conclusion->finding];
        if (!finding.remedies.empty()) {
            conclusion->next_step = finding.remedies.front();
        } else if (finding.id == Id::no_gpu || finding.id == Id::adapter_unsupported) {
            conclusion->next_step = use_another_machine();
        }
    }
    return conclusion;
}

}  // namespace peermem
