#include <fmt/core.h>

#include <cstdio>

#include "cli/commands.hpp"
#include "cli/execute.hpp"
#include "machine/snapshot_file.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

// A login, and CUDA's start on many GPUs.
constexpr auto greeting_limit = 90s;
constexpr auto shortest_run_with_progress = 3s;

// On standard error, so that standard output stays one report.
class Progress {
public:
    explicit Progress(std::chrono::milliseconds duration)
        : duration_(duration),
          interval_(std::clamp<std::chrono::milliseconds>(duration / 10, 1s, 10s)),
          next_(interval_) {}

    void operator()(const Job& job, const Step& step, uint64_t bytes) {
        if (!next_.expired() || bytes == 0) {
            return;
        }
        next_ = Deadline(interval_);
        const std::chrono::duration<double> elapsed = Deadline::Clock::now() - start_;
        fputs(fmt::format("{:.0f} s of about {:.0f}: {} {} {}, {}: {} verified so far\n", elapsed.count(),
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

void meet(FarMachine& far, WorkerLink& agent, const Deadline& deadline) {
    if (const auto greeting = agent.await_greeting(deadline.at_most(greeting_limit))) {
        try {
            far.snapshot = parse_snapshot(greeting->snapshot);
            far.version = greeting->version;
        } catch (const Malformed& error) {
            agent.give_up(false, std::string("the agent's snapshot cannot be used: ") + error.what());
        }
    }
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

void run_with(FarMachine& far, Run& run, const Snapshot& snapshot, const TransferOptions& options, const Side& near,
              const Deadline& deadline, const ProgressSink& progress) {
    WorkerLink agent(options.command, WorkerLink::Kind::agent);
    meet(far, agent, deadline);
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
    }
    far.trouble = agent.lost() ? agent.lost()->detail : "";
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
    } else {
        FarMachine far{options.host};
        far.options.required = check.required;
        far.options.gpus = options.far_gpus;
        far.options.nics = options.far_nics;
        run_with(far, run, snapshot, options, near, deadline, progress);
        run.far = std::move(far);
    }
    add_counters_after(run.counters, worker, deadline);
    refresh_running_kernel("/", snapshot);
    Judgement judgement = judge_check(snapshot, run);
    return {std::move(judgement), CheckDetails{std::move(snapshot), std::move(run)}};
}

}  // namespace peermem
