#include "cluster/comparison.hpp"
#include "cluster/launcher.hpp"
#include "cluster/nccl_ranks.hpp"
#include "cluster/rounds.hpp"
#include "commands/commands.hpp"
#include "commands/steps/proof.hpp"
#include "commands/steps/unrecorded.hpp"
#include "nccl/diagnosis.hpp"
#include "rules/examine.hpp"
#include "rules/table.hpp"
#include "rules/transfer/proofs.hpp"
#include "transfer/execute.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

// Added to a round's duration. This is longer than any step of a worker may stall.
constexpr auto rank_timeout = 90s;

std::string own_host_name() {
    const std::string name = read_value("/proc/sys/kernel/hostname");
    return name.empty() ? "unnamed" : name;
}

// Runs a loopback before the rounds, because it locates a machine's own faults better than a remote transfer.
Member examine_this_machine(const TransferOptions& options, const CheckOptions& check, WorkerSide& side,
                            const Deadline& deadline) {
    const Snapshot snapshot = observe_for_check(side.link, check, deadline);
    side.preferences = preferences_on(snapshot, options.overrides);
    const Rails rails = rails_of(snapshot, check);
    Run run(RunKind::quick_transfer, check);
    run.options.policy = {};
    run.plan =
        plan_transfer(rails, nullptr, {.paths = options.choice.paths, .allocations = options.choice.allocations});
    WorkerTransport transport(side, nullptr, deadline);
    execute(run, transport);
    const ProofUpdate update = proof_update(snapshot, run);
    const UnrecordedFailures unrecorded(store_proofs_here(update) ? ProofUpdate() : update, run);

    Member member = describe_node(own_host_name(), snapshot, check);
    member.path = path_for_rounds(run);
    member.rails = rails.rails;
    // Exclude a node that lacks the required path. It already has a finding, and its partners would only fail.
    const bool is_excluded = member.path != Path::host && !run.has_path(member.path);
    std::erase_if(member.rails, [&](const Rail& rail) {
        return is_excluded ||
               (member.path != Path::host && (!rail.device.gpu || (is_gpudirect(member.path) && !rail.has_gpudirect)));
    });
    for (auto& rail : member.rails) {
        const auto used_data_direct = [&](const TransferResult& result) {
            return result.spec.local == rail.device && result.used_data_direct();
        };
        rail.device.data_direct = member.path == Path::dma_buf && std::ranges::any_of(run.transfers, used_data_direct);
        member.limits.push_back(limits_at(snapshot, {member.path, rail.device, rail.device}, options.overrides.mtu));
    }
    member.findings = diagnose(snapshot, run).findings;
    unrecorded.advise(member.findings);
    // Rank 0 applies the policy to the findings, but only this rank can tell which rails it leaves out.
    run.options.policy = check.policy.for_host(member.host());
    member.examination = examine(snapshot, run);
    return member;
}

// Turns an error into a finding. A rank that exited would end the job before rank 0 could report.
Member examine_or_report(const TransferOptions& options, const CheckOptions& check, WorkerSide& side,
                         const Deadline& deadline) {
    try {
        return examine_this_machine(options, check, side, deadline);
    } catch (const Error& error) {
        return {{own_host_name(), {}},
                {},
                {Finding(Id::path_unproven, "node")
                     .with_summary("This node could not be examined.")
                     .with_evidence(error.what())
                     .with_remedies({{Actor::user, error.next_step()}})}};
    }
}

// Returns false if the failures could not be stored.
bool remember_corruption(Path path, const std::vector<DeviceRef>& rails) {
    ProofUpdate update;
    for (const auto& device : rails) {
        update.failed.push_back({proof_subject(path, device), std::string(name_of(Id::data_mismatch)),
                                 "the bytes were wrong with several peers that are otherwise healthy"});
    }
    if (path == Path::peer_memory && !rails.empty()) {
        update.hold = true;
    }
    return store_proofs_here(update);
}

// Adds the lost ranks to the members, which are unknown if the rounds have not begun.
void note_loss(ClusterRun& run, const RankLost& loss) {
    run.problem = loss.what();
    for (const auto& [rank, host] : loss.ranks()) {
        run.members.resize(std::max<size_t>(run.members.size(), rank + 1));
        if (std::ranges::none_of(run.members, [&lost = host](const Member& it) { return it.host() == lost; })) {
            run.members[rank].config.host = host;
        }
        add_once(run.lost_hosts, host);
        run.out_of_time = false;
    }
}

// Only rank 0 gets the job. A node that cannot be examined is reported as having no GPU.
std::optional<NcclJob> run_nccl_on_all(const NcclOptions& options, const CheckOptions& check, WorkerLink& worker,
                                       Launcher& launcher, const Deadline& deadline) {
    NcclNode self;
    if (launcher.is_first_on_its_machine()) {
        // Restart the worker, because the CUDA contexts of the rounds would make the GPUs look busy.
        end_worker(worker, deadline);
        try {
            self = describe_nccl_node(own_host_name(), observe_for_check(worker, check, deadline), check);
        } catch (const Error&) {
            self = {own_host_name()};
        }
    }
    LinkedRankHosts own_machine({&worker}, deadline);
    ClusterRankHosts hosts(self, own_machine, launcher);
    if (launcher.rank() != 0) {
        hosts.serve();
        return std::nullopt;
    }
    NcclJob job(hosts.nodes(), hosts.nodes().size() == 1);
    run_and_log(job, options, hosts);
    hosts.dismiss();
    return job;
}

// Both the rounds and the collectives must pass.
CommandResult with_nccl(ClusterRun run, NcclJob job, const NcclOptions& options, const Policy& policy) {
    Diagnosis of_rounds = diagnose_cluster(run, policy);
    job.transfer_verdict = of_rounds.verdict;
    append(of_rounds.findings, std::move(of_rounds.ignored));
    Diagnosis diagnosis =
        diagnose_nccl(job, std::move(of_rounds.findings), policy, options.redacts, std::move(of_rounds.examination));
    return {std::move(diagnosis), ClusterNcclDetails{std::move(job), std::move(run)}};
}

}  // namespace

std::optional<CommandResult> cluster_command(const TransferOptions& options, const NcclOptions* nccl,
                                             const CheckOptions& check, const Deadline& deadline) {
    const MeasureOptions& measure = options.choice.measure.value();
    const std::chrono::seconds nccl_stall(nccl != nullptr ? 2 * nccl->collectives.stall_seconds : 0);
    Launcher launcher(deadline, rank_timeout + nccl_stall + time_needed(measure, 1));
    WorkerLink worker(WorkerLink::installed_worker());
    WorkerSide side{worker};
    ClusterRun run;
    std::optional<NcclJob> job;
    std::vector<uint32_t> unrecorded;
    std::optional<RankLost> loss;
    try {
        launcher.start_heartbeats(own_host_name());
        // Use at most half of the time, so that a hang on this machine can still be reported.
        const Member self = launcher.is_first_on_its_machine()
                                ? examine_or_report(options, check, side, deadline.at_most(deadline.remaining() / 2))
                                : Member();
        const RoundSetting setting{self, options.choice.allocations.at(0), measure, side};
        const bool is_recorded = remember_corruption(self.path, run_rounds(run, setting, launcher, deadline));
        unrecorded = nodes_without_a_record(run, is_recorded, launcher);
        if (nccl != nullptr) {
            job = run_nccl_on_all(*nccl, check, worker, launcher, deadline);
        }
        end_worker(worker, deadline);
        launcher.leave();
    } catch (const RankLost& lost) {
        loss = lost;
    } catch (const OutOfTime& late) {
        loss = RankLost(late.what());
        run.out_of_time = true;
    } catch (const Malformed& error) {
        loss = RankLost(std::string("a rank sent an invalid message: ") + error.what());
    }
    if (loss) {
        const auto to_report = launcher.claim_report(*loss);
        if (!to_report) {
            throw ReportedElsewhere(run.out_of_time ? ExitCode::unproven : ExitCode::faulty, loss->what());
        }
        note_loss(run, *to_report);
    } else if (launcher.rank() != 0) {
        return std::nullopt;
    }
    check_selection(run.members);
    const RerunAsRoot rerun(run, unrecorded);
    // The elements of a braced list are evaluated in order, so `run` is diagnosed before it is moved.
    CommandResult result = job && nccl != nullptr ? with_nccl(std::move(run), *std::move(job), *nccl, check.policy)
                                                  : CommandResult{diagnose_cluster(run, check.policy), std::move(run)};
    rerun.advise(result.diagnosis.findings);
    return result;
}

}  // namespace peermem
