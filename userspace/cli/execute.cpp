#include "cli/execute.hpp"

#include <algorithm>
#include <functional>

namespace peermem {
namespace {

bool fails(const Job& job, const Side& near, const Side* far, const Deadline& deadline) {
    const auto results = run_jobs({job}, quick_proof(), near, far, deadline);
    return std::any_of(results.begin(), results.end(), std::mem_fn(&Outcome::went_wrong));
}

Where find_culprit(const TransferResult& failure, const Side& near, const Side& far, const Deadline& deadline) {
    const Job& job = failure.job;
    if (failure.stage == Stage::transfer && (job.path == Path::host || fails(control_for(job), near, &far, deadline))) {
        return far.link.lost() ? Where::agent : Where::network;
    }
    const bool here = fails({job.path, job.near, std::nullopt, job.allocation}, near, nullptr, deadline);
    const bool there = fails({job.path, job.far.value(), std::nullopt, job.allocation}, far, nullptr, deadline);
    if (here == there) {
        return here ? Where::both : Where::unknown;
    }
    return here ? Where::here : Where::there;
}

}  // namespace

void execute(Run& run, const Side& near, const Side* far, const Deadline& deadline, const ProgressSink& progress) {
    const auto run_batch = [&](const std::vector<Job>& jobs) {
        if (jobs.empty() || (far != nullptr && far->link.lost())) {
            return;
        }
        for (auto& result : run_jobs(jobs, run.plan.load_of(jobs[0]), near, far, deadline, progress)) {
            if (far != nullptr && result.where == Where::unknown) {
                result.where = find_culprit(result, near, *far, deadline);
            }
            run.transfers.push_back(std::move(result));
        }
    };
    run_batch(run.plan.controls);
    for (auto jobs : run.plan.batches()) {
        std::erase_if(jobs, [&](const Job& job) { return !run.is_proved(control_for(job)); });
        run_batch(jobs);
    }
}

}  // namespace peermem
