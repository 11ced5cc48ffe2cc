#include <algorithm>

#include "os/child.hpp"
#include "transfer/execute.hpp"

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

}  // namespace

bool WorkerTransport::must_stop() const {
    return deadline_.expired() || DeferredInterrupt::pending() || (remote_ != nullptr && remote_->link.lost());
}

std::vector<TransferResult> WorkerTransport::transfer(const std::vector<TransferSpec>& specs,
                                                      const Workload& workload) {
    if (remote_ != nullptr && remote_->link.lost()) {
        return {};
    }
    auto results =
        run_transfers(specs, workload, local_, remote_, deadline_, workload.is_timed() ? progress_ : ProgressSink());
    // An adapter that crashes the remote worker must not cost the other rails their test.
    const auto loss = remote_ != nullptr ? remote_->link.lost() : std::nullopt;
    const bool is_restarted = loss && (specs.size() > 1 || has_restarted_) && remote_->link.restart(deadline_);
    // A channel can be cut at any time, so an adapter is blamed only if the agent is lost twice during its transfer
    // alone.
    const bool is_to_blame = is_restarted && specs.size() == 1 && suspect_ == specs[0];
    if (is_restarted) {
        first_loss_ = is_to_blame ? "" : loss->detail;
        has_restarted_ = true;
    }
    if (is_restarted && specs.size() == 1 && !is_to_blame) {
        suspect_ = specs[0];
        return transfer(specs, workload);
    }
    for (auto& result : results) {
        if (is_to_blame && result.where == Where::agent) {
            result.where = Where::there;
        } else if (remote_ != nullptr && result.where == Where::unknown) {
            result.where = locate_failure(result, local_, *remote_, deadline_);
        }
    }
    return results;
}

}  // namespace peermem
