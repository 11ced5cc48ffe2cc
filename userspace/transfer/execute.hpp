#pragma once

// Executes the plan of a check, of a transfer, or of a cluster node's loopback.

#include "os/handle.hpp"
#include "transfer/plan.hpp"
#include "transfer/runner.hpp"

namespace peermem {

// Runs transfers. Tests replace the workers with a fake.
class Transport : Immovable {
public:
    virtual ~Transport() = default;

    // True if a signal has arrived, the time has run out, or the remote machine is lost.
    [[nodiscard]] virtual bool must_stop() const = 0;
    // The transfers run concurrently.
    virtual std::vector<TransferResult> transfer(const std::vector<TransferSpec>& specs, const Workload& workload) = 0;
};

// Runs transfers in the workers. After a failure between two machines, tests each in loopback to locate the fault.
class WorkerTransport : public Transport {
public:
    WorkerTransport(const WorkerSide& local, const WorkerSide* remote, const Deadline& deadline,
                    ProgressSink progress = {})
        : local_(local), remote_(remote), deadline_(deadline), progress_(std::move(progress)) {}

    [[nodiscard]] bool must_stop() const override;
    std::vector<TransferResult> transfer(const std::vector<TransferSpec>& specs, const Workload& workload) override;
    // Why the agent was lost, if it was then started again and no single transfer could be blamed. Otherwise empty.
    [[nodiscard]] const std::string& first_loss() const { return first_loss_; }

private:
    WorkerSide local_;
    const WorkerSide* remote_;
    Deadline deadline_;
    ProgressSink progress_;
    bool has_restarted_ = false;
    std::optional<TransferSpec> suspect_;
    std::string first_loss_;
};

// Runs all controls at once, then `before_proofs`, then each batch of the proofs whose control has passed. Two machines
// with no GPUDirect path in common each use their own.
void execute(Execution& run, Transport& transport, const std::function<void()>& before_proofs = {});

// An adapter can fail after its control (the host-memory transfer) has passed. So for each failed transfer with other
// memory, this repeats the control and sets `control_afterwards`. A control that fails is added to `results`.
using RunControls = std::function<std::vector<TransferResult>(const std::vector<TransferSpec>&)>;
void repeat_controls(std::vector<TransferResult>& results, const RunControls& run);

}  // namespace peermem
