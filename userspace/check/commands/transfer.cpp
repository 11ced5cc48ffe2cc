#include <fmt/core.h>

#include <cstdio>

#include "check/commands.hpp"
#include "check/this_machine.hpp"
#include "machine/snapshot_file.hpp"
#include "os/text.hpp"
#include "rules/transfer/proofs.hpp"
#include "transfer/execute.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

constexpr auto shortest_run_with_progress = 3s;
constexpr auto longest_progress_interval = 10s;

// On standard error, so that standard output stays one report.
class Progress {
public:
    explicit Progress(std::chrono::milliseconds duration)
        : duration_(duration),
          interval_(std::clamp<std::chrono::milliseconds>(duration / 10, 1s, longest_progress_interval)),
          next_(interval_) {}

    void operator()(const Job& job, const Step& step, uint64_t bytes) {
        if (!next_.expired() || bytes == 0) {
            return;
        }
        const std::chrono::duration<double> elapsed = Deadline::Clock::now() - start_;
        // Each measurement moves at least one message, however long that takes.
        const bool is_late = elapsed > duration_;
        next_ = Deadline(is_late ? longest_progress_interval : interval_);
        fputs(fmt::format("{:.0f} s{} {:.0f}: {} {} {}, {}: {} verified so far\n", elapsed.count(),
                          is_late ? ", longer than the planned" : " of about",
                          std::chrono::duration<double>(duration_).count(), name_of(job.path), name_of(step.operation),
                          name_of(step.direction), size_text(step.size), size_text(bytes))
                  .c_str(),
              stderr);
    }

private:
    std::chrono::milliseconds duration_;
    std::chrono::milliseconds interval_;
    Deadline next_;
    Deadline::Clock::time_point start_ = Deadline::Clock::now();
};

// Whether the agent can be told what to remember.
bool meet(FarMachine& far, WorkerLink& agent, const Deadline& deadline) {
    const auto greeting = agent.await_greeting(deadline.at_most(greeting_limit));
    if (!greeting && !agent.has_failed()) {
        throw out_of_time("before " + far.host + " had answered");
    }
    try {
        if (greeting) {
            far.snapshot = parse_snapshot(greeting->snapshot);
            far.version = greeting->version;
            far.is_this_machine = !greeting->boot_id.empty() && greeting->boot_id == read_boot_id("/");
        }
    } catch (const Malformed& error) {
        agent.give_up(WorkerLink::Loss::Cause::failed,
                      std::string("the agent's snapshot cannot be used: ") + error.what());
    }
    return greeting && greeting->takes_remember;
}

std::vector<PortCounters> counters_before(const Plan& plan, bool of_far, WorkerLink& link, const Deadline& deadline) {
    std::vector<PortCounters> ports;
    for (const auto& job : plan.controls) {
        const Place& place = of_far ? job.far.value() : job.near;
        if (std::none_of(ports.begin(), ports.end(), [&](const auto& known) { return known.port == place; })) {
            auto& values = ports.emplace_back(PortCounters{place, {}}).values;
            for (const auto& [name, value] : link.read_counters(place, deadline).values) {
                values[name].before = value;
            }
        }
    }
    return ports;
}

void add_counters_after(std::vector<PortCounters>& ports, WorkerLink& link, const Deadline& deadline) {
    for (auto& [place, values] : ports) {
        const auto now = link.read_counters(place, deadline).values;
        std::erase_if(values, [&](const auto& entry) { return !now.contains(entry.first); });
        for (auto& [name, change] : values) {
            change.after = now.at(name);
        }
    }
}

void remember_there(const Run& run, WorkerLink& agent, bool takes_remember) {
    const FarMachine& far = run.far.value();
    if (const ProofUpdate update = proof_update(far.snapshot.value(), run.seen_from_afar()); !update.empty()) {
        warn_if_forgotten(update, far.host,
                          takes_remember ? agent.remember(update, Deadline(10s)) : "its peermem-check is too old");
    }
}

void run_with_far_machine(Run& run, const Snapshot& snapshot, const TransferOptions& options, const Side& near,
                          const Deadline& deadline, const ProgressSink& progress) {
    FarMachine& far = run.far.emplace(FarMachine{options.host});
    far.options.required = run.options.required;
    far.options.gpus = options.far_gpus;
    far.options.nics = options.far_nics;
    WorkerLink agent(options.command, WorkerLink::Kind::agent);
    const bool takes_remember = meet(far, agent, deadline);
    if (far.snapshot) {
        check_selection(*far.snapshot, far.options);
        const Rails far_rails = rails_of(*far.snapshot, far.options);
        far.busy = far_rails.busy;
        run.plan = plan_transfer(rails_of(snapshot, run.options), &far_rails, options.choice);
        const Side far_side{agent, preferences_on(*far.snapshot, options.overrides)};
        run.counters = counters_before(run.plan, false, near.link, deadline);
        far.counters = counters_before(run.plan, true, agent, deadline);
        execute(run, near, &far_side, deadline, progress);
        add_counters_after(far.counters, agent, deadline);
        add_counters_after(run.counters, near.link, deadline);
        blame_links_that_went_down(run);
    }
    far.trouble = agent.has_failed() ? agent.lost().value().detail : "";
    if (far.snapshot) {
        remember_there(run, agent, takes_remember);
    }
    agent.stop(deadline.at_most(1s));
}

}  // namespace

Report transfer_command(const TransferOptions& options, const CheckOptions& check, const Deadline& deadline) {
    WorkerLink worker(WorkerLink::installed_worker());
    Snapshot snapshot = observe_live(worker, check.gpus.empty() ? Users::to_skip : Users::uncounted, deadline);
    check_selection(snapshot, check);
    const Side near{worker, preferences_on(snapshot, options.overrides)};
    const auto duration = options.choice.measure.value().duration.value_or(0s);
    const ProgressSink progress =
        duration >= shortest_run_with_progress ? ProgressSink(Progress(duration)) : ProgressSink();

    Run run;
    run.options = check;
    run.measures = true;
    if (options.host.empty()) {
        run.plan = plan_transfer(rails_of(snapshot, check), nullptr, options.choice);
        run.counters = counters_before(run.plan, false, worker, deadline);
        execute(run, near, nullptr, deadline, progress);
        add_counters_after(run.counters, worker, deadline);
        blame_links_that_went_down(run);
    } else {
        run_with_far_machine(run, snapshot, options, near, deadline, progress);
    }
    refresh_running_kernel("/", snapshot);
    remember_here(proof_update(snapshot, run));
    Judgement judgement = judge_check(snapshot, run);
    return {std::move(judgement), CheckDetails{std::move(snapshot), std::move(run)}};
}

}  // namespace peermem
