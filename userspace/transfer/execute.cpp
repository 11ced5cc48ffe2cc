#include "transfer/execute.hpp"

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
    const bool here = fails({job.path, job.near, std::nullopt, job.allocation}, near, nullptr, deadline);
    const bool there =
        fails({job.path_at_far_end(), job.far.value(), std::nullopt, job.allocation}, far, nullptr, deadline);
    if (!far.link.lost() && (here || there)) {
        return here && there ? Where::both : (here ? Where::here : Where::there);
    }
    const bool is_on_the_way =
        failure.stage == Stage::transfer && (job.path == Path::host || fails(control_for(job), near, &far, deadline));
    if (failure.stage == Stage::transfer && far.link.has_failed()) {
        return Where::agent;
    }
    return is_on_the_way ? Where::network : Where::unknown;
}

// The end that lacks the job's path, if that is all that kept it from running.
std::optional<Where> end_that_lacks(const Run& run, const Job& job) {
    const auto result = std::find_if(run.transfers.begin(), run.transfers.end(),
                                     [&](const TransferResult& other) { return other.job == job; });
    const bool is_lacking =
        result != run.transfers.end() && result->status == Status::unavailable && result->stage == Stage::registration;
    return is_lacking ? std::optional(result->where) : std::nullopt;
}

// NCCL and UCX choose at each end by itself, so such a pair has GPUDirect for them too.
std::vector<Job> mixed_proofs(const Run& run, Path near_path, Path far_path) {
    std::vector<Job> jobs;
    for (Job job : run.plan.proofs) {
        Job other = job;
        other.path = far_path;
        if (job.path == near_path && end_that_lacks(run, job) == Where::there &&
            end_that_lacks(run, other) == Where::here && !run.has_gpudirect_beside(job)) {
            job.far_path = far_path;
            jobs.push_back(job);
        }
    }
    return jobs;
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
    Plan mixed;
    mixed.proofs = mixed_proofs(run, Path::peer_memory, Path::dma_buf);
    for (auto& job : mixed_proofs(run, Path::dma_buf, Path::peer_memory)) {
        mixed.proofs.push_back(std::move(job));
    }
    for (const auto& jobs : mixed.batches()) {
        run.plan.proofs.insert(run.plan.proofs.end(), jobs.begin(), jobs.end());
        run_batch(jobs);
    }
}

void blame_links_that_went_down(Run& run) {
    for (auto& result : run.transfers) {
        if (result.went_wrong() && result.stage == Stage::transfer && result.where != Where::agent &&
            run.link_went_down(result.job)) {
            result.where = Where::network;
        }
    }
}

}  // namespace peermem
