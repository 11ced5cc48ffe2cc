#include <set>
#include <thread>

#include "check/commands.hpp"
#include "check/this_machine.hpp"
#include "cluster/launcher.hpp"
#include "cluster/rounds.hpp"
#include "machine/modules/names.hpp"
#include "rules/transfer/proofs.hpp"
#include "rules/transfer/rates.hpp"
#include "transfer/execute.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

// Beyond a round's own time: longer than any of a worker's steps may stall.
constexpr auto fair_wait_for_a_rank = 90s;

std::string own_host_name() {
    const std::string name = read_value("/proc/sys/kernel/hostname");
    return name.empty() ? "unnamed" : name;
}

std::vector<double> fair_shares(const Snapshot& snapshot, const Member& member) {
    std::vector<TransferResult> all_at_once;
    for (const auto& rail : member.rails) {
        all_at_once.push_back({{Status::ok}, {member.path, rail.place, rail.place}});
    }
    std::vector<double> shares;
    for (const auto& expectation : expectations(snapshot, nullptr, all_at_once)) {
        shares.push_back(expectation.gbps);
    }
    return shares;
}

// A loopback comes first. It names a machine's own faults far better than a partner could.
Member examine_this_machine(const TransferOptions& options, const CheckOptions& check, Side& side,
                            const Deadline& deadline) {
    const Snapshot snapshot = observe_live(side.link, check.gpus.empty() ? Users::to_skip : Users::uncounted, deadline);
    side.preferences = preferences_on(snapshot, options.overrides);
    const Rails rails = rails_of(snapshot, check);
    Run run;
    run.options = check;
    run.options.policy = {};
    run.measures = true;
    run.plan = plan_transfer(rails, nullptr, {options.choice.paths, options.choice.allocations, std::nullopt});
    execute(run, side, nullptr, deadline);
    remember_here(proof_update(snapshot, run));

    Member member{traits_of(own_host_name(), snapshot, std::string(version)),
                  Verdict::unproven,
                  {},
                  path_for_rounds(run),
                  rails.rails};
    std::set<std::string> ports;
    for (const auto& rail : rails.rails) {
        ports.insert(rail.place.label());
    }
    member.ports.emplace(ports.begin(), ports.end());
    member.absent_devices = absent_devices(snapshot, check);
    // A node that lacks the required path sits out. It has its own finding, and its partners would only fail.
    const bool sits_out = member.path != Path::host && !run.has_path(member.path);
    std::erase_if(member.rails, [&](const Rail& rail) {
        return sits_out ||
               (member.path != Path::host && (!rail.place.gpu || (is_gpudirect(member.path) && !rail.has_gpudirect)));
    });
    member.expected_gbps = fair_shares(snapshot, member);
    // Its rates are those of a quick proof, and say nothing.
    for (auto& result : run.transfers) {
        result.seconds = 0;
    }
    Judgement judgement = judge_check(snapshot, run);
    member.verdict = judgement.verdict;
    member.findings = std::move(judgement.findings);
    return member;
}

// A rank that left with its error would end the job, and rank 0 would have nothing to report.
Member examine_or_excuse(const TransferOptions& options, const CheckOptions& check, Side& side,
                         const Deadline& deadline) {
    try {
        return examine_this_machine(options, check, side, deadline);
    } catch (const Error& error) {
        return {{own_host_name(), {}},
                Verdict::unproven,
                {{Id::path_unproven,
                  Severity::warning,
                  "node",
                  "this node could not be examined",
                  {error.what()},
                  {{Actor::user, error.next_step()}}}}};
    }
}

void remember_corruption(Path path, const std::vector<Place>& rails) {
    ProofUpdate update;
    for (const auto& place : rails) {
        update.failed.push_back({proof_subject(path, place), std::string(name_of(Id::data_mismatch)),
                                 "the bytes were wrong with several nodes that pass with others"});
    }
    if (path == Path::peer_memory && !rails.empty()) {
        update.hold = true;
    }
    remember_here(update);
}

}  // namespace

std::optional<Report> cluster_command(const TransferOptions& options, const CheckOptions& check,
                                      const Deadline& deadline) {
    const MeasureOptions& measure = options.choice.measure.value();
    Launcher launcher(deadline, fair_wait_for_a_rank + time_needed(measure, 1));
    WorkerLink worker(WorkerLink::installed_worker());
    Side side{worker};
    // Half of the time, so that a machine that hangs can still say so.
    const Member self = launcher.is_first_on_its_machine()
                            ? examine_or_excuse(options, check, side, deadline.at_most(deadline.remaining() / 2))
                            : Member();
    ClusterRun run;
    try {
        const RoundSetting setting{self, options.choice.allocations.at(0), measure, side};
        remember_corruption(self.path, play_rounds(run, setting, launcher, deadline));
        launcher.leave();
    } catch (const RankLost& lost) {
        run.trouble = lost.what();
    } catch (const OutOfTime& late) {
        run.trouble = late.what();
        run.out_of_time = true;
    } catch (const Malformed& error) {
        run.trouble = std::string("what a rank said cannot be used: ") + error.what();
    }
    if (launcher.rank() == 0) {
        if (const auto device = device_on_no_node(run)) {
            throw Error(ExitCode::usage, "no node has the " + *device, "see the names with: peermem-check topo");
        }
        Judgement judgement = judge_cluster(run, check.policy);
        return Report{std::move(judgement), std::move(run)};
    }
    if (!run.trouble.empty()) {
        // The launcher ends all ranks when one fails, and rank 0 must have the time to report.
        std::this_thread::sleep_for(5s);
        throw Error(run.out_of_time ? ExitCode::unproven : ExitCode::faulty, run.trouble, "see the report of rank 0");
    }
    return std::nullopt;
}

}  // namespace peermem
