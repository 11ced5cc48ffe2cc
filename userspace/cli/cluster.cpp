#include <functional>
#include <numeric>
#include <thread>

#include "cli/commands.hpp"
#include "cli/execute.hpp"
#include "cluster/rounds.hpp"
#include "machine/names.hpp"
#include "rules/rates.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

// The first that is there on every rail, in the order in which NCCL prefers them.
Path path_for_rounds(const Run& run) {
    for (const Path path : {Path::dma_buf, Path::peer_memory, Path::pinned_host}) {
        const auto is_on_it = [&](const TransferResult& result) { return result.job.path == path; };
        const auto& results = run.transfers;
        if (std::any_of(results.begin(), results.end(), is_on_it) &&
            std::none_of(results.begin(), results.end(), [&](const TransferResult& result) {
                return is_on_it(result) && result.status == Status::unavailable;
            })) {
            return path;
        }
    }
    return Path::host;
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
                            const std::optional<std::string>& alias, const Deadline& deadline) {
    const Snapshot snapshot = observe_live(side.link, check.gpus.empty() ? Users::to_skip : Users::uncounted, deadline);
    side.preferences = preferences_on(snapshot, options.overrides);
    const Rails rails = rails_of(snapshot, check);
    Run run;
    run.options = check;
    run.options.policy = {};
    run.measures = true;
    run.plan = plan_transfer(rails, nullptr, {options.choice.paths, options.choice.allocations, std::nullopt});
    execute(run, side, nullptr, deadline);

    Member member{{}, Verdict::unproven, {}, path_for_rounds(run), rails.rails};
    std::erase_if(member.rails, [&](const Rail& rail) {
        return member.path != Path::host && (!rail.place.gpu || (is_gpudirect(member.path) && !rail.has_gpudirect));
    });
    member.expected_gbps = fair_shares(snapshot, member);
    // Its rates are those of a quick proof, and say nothing.
    for (auto& result : run.transfers) {
        result.seconds = 0;
    }
    Report report{judge_check(snapshot, run), CheckDetails{snapshot, run}};
    if (alias) {
        report = redacted(std::move(report));
    }
    const std::string& host = snapshot.platform.host_name;
    member.traits = traits_of(alias.value_or(host.empty() ? "unnamed" : host),
                              std::get<CheckDetails>(report.details).snapshot, std::string(version));
    member.verdict = report.judgement.verdict;
    member.findings = std::move(report.judgement.findings);
    return member;
}

void play(ClusterRun& run, const TransferOptions& options, const Side& side, Launcher& launcher,
          const Deadline& deadline) {
    std::vector<size_t> rails_of_node;
    bool in_software = false;
    for (const auto& member : run.members) {
        rails_of_node.push_back(member.rails.size());
        in_software =
            in_software || std::any_of(member.rails.begin(), member.rails.end(), std::mem_fn(&Rail::in_software));
    }
    const Workload workload = measurement(options.choice.measure.value(), 1, in_software);
    const RoundSetting setting{run.members, options.choice.allocations.at(0), workload, side};
    Schedule schedule(rails_of_node);
    for (Round round = schedule.next_round(); !round.empty(); round = schedule.next_round()) {
        schedule.add(play_round(round, setting, launcher, deadline));
        // Kept up to date, since a rank may be lost in the next round.
        run.rounds = schedule.rounds();
        run.readings = schedule.readings();
        run.location = schedule.location();
    }
}

}  // namespace

std::optional<Report> cluster_command(const TransferOptions& options, const CheckOptions& check, bool redact,
                                      const Deadline& deadline) {
    Launcher launcher(deadline);
    WorkerLink worker(WorkerLink::installed_worker());
    Side side{worker};
    const auto alias = redact ? std::optional("rank" + std::to_string(launcher.rank())) : std::nullopt;
    // Half of the time, so that a machine that hangs can still say so.
    const Member self =
        launcher.is_first_on_its_machine()
            ? examine_this_machine(options, check, side, alias, deadline.at_most(deadline.remaining() / 2))
            : Member();
    ClusterRun run;
    try {
        std::vector<uint32_t> everyone(launcher.size());
        std::iota(everyone.begin(), everyone.end(), 0);
        for (const auto& text : launcher.exchange(encode(self), everyone)) {
            run.members.push_back(decode_member(text));
        }
        play(run, options, side, launcher, deadline);
        launcher.leave();
    } catch (const RankLost& lost) {
        run.trouble = lost.what();
    } catch (const Malformed& error) {
        run.trouble = std::string("what a rank said cannot be used: ") + error.what();
    }
    if (launcher.rank() == 0) {
        Judgement judgement = judge_cluster(run, check.policy);
        return Report{std::move(judgement), std::move(run)};
    }
    if (!run.trouble.empty()) {
        // The launcher ends all ranks when one fails, and rank 0 must have the time to report.
        std::this_thread::sleep_for(5s);
        throw Error(ExitCode::faulty, run.trouble, "see the report of rank 0");
    }
    return std::nullopt;
}

}  // namespace peermem
