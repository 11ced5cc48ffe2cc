#include "transfer/execute.hpp"

#include <algorithm>
#include <functional>

#include "os/ranges.hpp"
#include "transfer/controls.hpp"

namespace peermem {
namespace {

bool fails(const TransferSpec& spec, const WorkerSide& local, const WorkerSide* remote, const Deadline& deadline) {
    const auto results = run_transfers({spec}, quick_proof(), local, remote, deadline);
    return std::ranges::any_of(results, &Outcome::went_wrong);
}

Where locate_failure(const TransferResult& failure, const WorkerSide& local, const WorkerSide& remote,
                     const Deadline& deadline) {
    const TransferSpec& spec = failure.spec;
    const bool here = fails({spec.path, spec.local, std::nullopt, spec.allocation}, local, nullptr, deadline);
    const bool there =
        fails({spec.remote_end_path(), spec.remote.value(), std::nullopt, spec.allocation}, remote, nullptr, deadline);
    if (!remote.link.lost() && (here || there)) {
        return here && there ? Where::both : (here ? Where::here : Where::there);
    }
    const bool is_on_the_way = failure.stage == Stage::transfer &&
                               (spec.path == Path::host || fails(control_for(spec), local, &remote, deadline));
    if (failure.stage == Stage::transfer && remote.link.has_failed()) {
        return Where::agent;
    }
    return is_on_the_way ? Where::network : Where::unknown;
}

// The end that lacks the transfer's path, if that is all that kept it from running.
std::optional<Where> end_that_lacks(const Execution& run, const TransferSpec& spec) {
    const auto result =
        std::ranges::find_if(run.transfers, [&](const TransferResult& other) { return other.spec == spec; });
    const bool is_lacking =
        result != run.transfers.end() && result->status == Status::unavailable && result->stage == Stage::registration;
    return is_lacking ? std::optional(result->where) : std::nullopt;
}

// NCCL and UCX choose at each end by itself, so such a pair has GPUDirect for them too.
std::vector<TransferSpec> mixed_proofs(const Execution& run, Path local_path, Path remote_path) {
    std::vector<TransferSpec> specs;
    for (TransferSpec spec : run.plan.proofs) {
        TransferSpec other = spec;
        other.path = remote_path;
        if (spec.path == local_path && end_that_lacks(run, spec) == Where::there &&
            end_that_lacks(run, other) == Where::here && !run.has_gpudirect_beside(spec)) {
            spec.remote_path = remote_path;
            specs.push_back(spec);
        }
    }
    return specs;
}

// Ports that are cabled to third machines are no fault.
void withdraw_wrong_guesses(Execution& run) {
    const auto is_refuted = [&](const TransferResult& result) {
        return found_no_route(result) && contains(run.plan.guesses, result.spec);
    };
    for (const auto& result : run.transfers) {
        if (is_refuted(result)) {
            run.plan.withdraw(result.spec, "there is no route to the port of the same name: " + result.detail);
        }
    }
    std::erase_if(run.transfers, is_refuted);
}

}  // namespace

void execute(Execution& run, const WorkerSide& local, const WorkerSide* remote, const Deadline& deadline,
             const ProgressSink& progress) {
    size_t group = 0;
    const auto run_group = [&](const std::vector<TransferSpec>& specs, const Workload& workload,
                               const ProgressSink& sink) {
        auto results = run_transfers(specs, workload, local, remote, deadline, sink);
        for (auto& result : results) {
            if (remote != nullptr && result.where == Where::unknown) {
                result.where = locate_failure(result, local, *remote, deadline);
            }
        }
        return results;
    };
    const auto run_batch = [&](const std::vector<TransferSpec>& batch) {
        for (const auto& specs : groups_of(batch)) {
            if (remote != nullptr && remote->link.lost()) {
                return;
            }
            auto results = run_group(specs, run.plan.load_of(specs[0]), progress);
            repeat_controls(results, [&](const auto& controls) { return run_group(controls, quick_proof(), {}); });
            for (auto& result : results) {
                result.group = group;
                run.transfers.push_back(std::move(result));
            }
            ++group;
        }
    };
    run_batch(run.plan.controls);
    withdraw_wrong_guesses(run);
    for (auto specs : run.plan.batches()) {
        std::erase_if(specs, [&](const TransferSpec& spec) { return !run.has_working_ports(spec); });
        run_batch(specs);
    }
    Plan mixed;
    mixed.proofs = mixed_proofs(run, Path::peer_memory, Path::dma_buf);
    for (auto& spec : mixed_proofs(run, Path::dma_buf, Path::peer_memory)) {
        mixed.proofs.push_back(std::move(spec));
    }
    for (const auto& specs : mixed.batches()) {
        run.plan.proofs.insert(run.plan.proofs.end(), specs.begin(), specs.end());
        run_batch(specs);
    }
}

}  // namespace peermem
