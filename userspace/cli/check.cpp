#include <algorithm>

#include "cli/commands.hpp"
#include "install/hold.hpp"
#include "install/loader.hpp"
#include "os/interrupt.hpp"
#include "transfer/lanes.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

constexpr auto cleanup_time = 3s;

// One at a time, so that a pair that hangs does not take the others with it.
void transfer(Run& run, const Job& job, WorkerLink& worker, const Deadline& deadline) {
    const auto results = run_jobs({job}, run.plan.load_of(job), {worker}, nullptr, deadline);
    run.transfers.insert(run.transfers.end(), results.begin(), results.end());
}

void update_hold(const Snapshot& snapshot, const Run& run) {
    const bool cleared = run.proves(Path::peer_memory) && run.covers_every_gpu();
    const bool hold = run.refutes_peer_memory() || (snapshot.settings.on_hold && !cleared);
    if (hold != snapshot.settings.on_hold || run.successful_load() != nullptr) {
        set_hold(hold);
    }
}

}  // namespace

Report judge_offline(Snapshot snapshot, CheckOptions options) {
    check_selection(snapshot, options);
    Run run;
    options.passive = true;
    run.options = std::move(options);
    Judgement judgement = judge_check(snapshot, run);
    if (judgement.verdict == Verdict::unproven) {
        judgement.exit_code = ExitCode::unproven;
    }
    return {std::move(judgement), CheckDetails{std::move(snapshot), std::move(run), true}};
}

Report check_command(const CheckOptions& options, const Deadline& deadline) {
    const Deadline work(deadline.remaining() -
                        std::min<Deadline::Clock::duration>(cleanup_time, deadline.remaining() / 10));
    WorkerLink worker(WorkerLink::installed_worker());
    Snapshot snapshot =
        observe_live(worker, !options.passive && options.gpus.empty() ? Users::to_skip : Users::uncounted, work);
    check_selection(snapshot, options);

    Run run;
    run.options = options;
    run.plan = make_plan(snapshot, options);
    for (const auto& control : run.plan.controls) {
        transfer(run, control, worker, work);
    }
    auto proofs = run.plan.proofs;
    std::erase_if(proofs, [&](const Job& job) { return !run.is_proved(control_for(job)); });

    // A loaded module makes NCCL use the path. So it is loaded only with a proof to follow, and
    // not even Ctrl-C may leave it behind unproven.
    const DeferredInterrupt finish_first;
    run.wanted_to_load =
        options.load && !work.expired() &&
        std::any_of(proofs.begin(), proofs.end(), [](const Job& job) { return job.path == Path::peer_memory; });
    if (run.wanted_to_load && snapshot.privileges.may_load_modules) {
        run.loads = load_client(snapshot, {}, work);
    }
    // Set beforehand, so that it stands even if the transfer brings the machine down.
    if (run.successful_load() != nullptr) {
        set_hold(true);
    }
    for (const auto& proof : proofs) {
        transfer(run, proof, worker, work);
    }

    update_hold(snapshot, run);

    const auto* load = run.successful_load();
    const bool take_back = load != nullptr && load->ours && !run.proves(Path::peer_memory);
    worker.stop(take_back ? work.at_most(cleanup_time) : Deadline(0s));
    refresh_running_kernel("/", snapshot);
    if (const auto* client = snapshot.running.client(); take_back && client != nullptr && client->is_ours()) {
        run.unload = unload_our_client(deadline.at_most(cleanup_time));
    }
    Judgement judgement = judge_check(snapshot, run);
    return {std::move(judgement), CheckDetails{std::move(snapshot), std::move(run)}};
}

}  // namespace peermem
