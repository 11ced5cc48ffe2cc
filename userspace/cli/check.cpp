#include <algorithm>

#include "cli/commands.hpp"
#include "install/hold.hpp"
#include "install/loader.hpp"
#include "os/interrupt.hpp"
#include "transfer/worker_link.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

// One stuck pair must not use up the time of all the others.
constexpr auto job_limit = 40s;
constexpr auto cleanup_time = 3s;

void check_selection(const Snapshot& snapshot, const CheckOptions& options) {
    const auto& gpus = snapshot.gpus.items;
    for (const auto& name : options.gpus) {
        if (!gpus.empty() &&
            std::none_of(gpus.begin(), gpus.end(), [&](const auto& gpu) { return names_gpu(name, gpu); })) {
            throw Error(ExitCode::usage, "CUDA sees no GPU '" + name + "'",
                        "give an ordinal or a PCI address, such as --gpu " + gpus[0].address.text());
        }
    }
    const auto& devices = snapshot.rdma_devices;
    for (const auto& name : options.nics) {
        if (!devices.empty() &&
            std::none_of(devices.begin(), devices.end(), [&](const auto& device) { return device.name == name; })) {
            throw Error(ExitCode::usage, "there is no RDMA device '" + name + "'",
                        "give a name from /sys/class/infiniband, such as --nic " + devices[0].name);
        }
    }
}

void survey(Snapshot& snapshot, const CheckOptions& options, WorkerLink& worker, const Deadline& deadline) {
    snapshot.ports = worker.survey_ports(deadline);
    if (snapshot.ports.state == SurveyState::answered) {
        const bool may_transfer = !options.passive && !snapshot.ports.items.empty();
        snapshot.gpus = worker.survey_gpus(may_transfer && options.gpus.empty(), deadline);
    }
    // Starting CUDA can load the GPU driver.
    refresh_running_kernel("/", snapshot);
}

void transfer(Run& run, const Job& job, WorkerLink& worker, const Deadline& deadline) {
    const auto results = worker.run(job, deadline.at_most(job_limit));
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

Report check_command(const CheckOptions& options, const Deadline& deadline) {
    const Deadline work(deadline.remaining() -
                        std::min<Deadline::Clock::duration>(cleanup_time, deadline.remaining() / 10));
    WorkerLink worker(WorkerLink::installed_worker());
    Snapshot snapshot = read_snapshot("/");
    read_next_kernel("/", snapshot);
    survey(snapshot, options, worker, work);
    check_selection(snapshot, options);

    Run run;
    run.options = options;
    run.plan = make_plan(snapshot, options);
    for (const auto& control : run.plan.controls) {
        transfer(run, control, worker, work);
    }
    auto proofs = run.plan.proofs;
    std::erase_if(proofs, [&](const Job& job) { return !is_proved(control_for(job), run.transfers); });

    // A loaded module makes NCCL use the path. So it is loaded only with a proof to follow, and
    // not even Ctrl-C may leave it behind unproven.
    const DeferredInterrupt finish_first;
    run.wanted_to_load =
        options.load && !work.expired() &&
        std::any_of(proofs.begin(), proofs.end(), [](const Job& job) { return job.path == Path::peer_memory; });
    if (run.wanted_to_load && snapshot.may_load_modules) {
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
