#pragma once

// What a check or a transfer will try.

#include "transfer/rails.hpp"
#include "transfer/workload.hpp"

namespace peermem {

// Something that was selected, and is not tested.
struct Gap {
    enum class Cause { no_partner, too_many_rails, no_data_direct };

    Cause cause;
    DeviceRef device;
    Where where = Where::here;
    std::string detail{};

    bool operator==(const Gap&) const = default;
};

struct Plan {
    // Host memory through each port that is used: the control.
    std::vector<TransferSpec> controls;
    // Each GPU through its nearest port.
    std::vector<TransferSpec> proofs;
    std::vector<Gpu> busy;
    // The local rails that have a partner, and the controls of those whose partner is a guess.
    std::vector<DeviceRef> matched;
    std::vector<TransferSpec> guesses;
    std::vector<Gap> gaps;
    Workload control_load = quick_proof();
    Workload proof_load = quick_proof();

    [[nodiscard]] const Workload& load_of(const TransferSpec& spec) const {
        return spec.path == Path::host ? control_load : proof_load;
    }
    // The proofs that run at the same time: those of one path and allocation.
    [[nodiscard]] std::vector<std::vector<TransferSpec>> batches() const;
    // For a guess that has turned out wrong.
    void withdraw(const TransferSpec& control, const std::string& reason);
};

struct TransferChoice {
    std::vector<Path> paths{Path::peer_memory, Path::dma_buf, Path::pinned_host, Path::host};
    std::vector<Allocation> allocations{Allocation::plain};
    // Without it, only a quick proof.
    std::optional<MeasureOptions> measure{};
    // Of these, dma-buf is tried only where both drivers support it, and pinned-host only without GPUDirect.
    std::vector<Path> only_where_useful{};
};

// Without `remote` it is a loopback.
Plan plan_transfer(const Rails& local, const Rails* remote, const TransferChoice& choice);
TransferSpec control_for(const TransferSpec& proof);
// Divides a batch into as few groups as a worker can hold at a time.
std::vector<std::vector<TransferSpec>> groups_of(const std::vector<TransferSpec>& batch);

// A plan, and the results of carrying it out.
struct Execution {
    Plan plan;
    std::vector<TransferResult> transfers;

    // True only if every step ran, and every byte of each was compared.
    [[nodiscard]] bool is_proved(const TransferSpec& spec) const;
    // Its control has passed, and nothing since has shown that its ports have stopped working.
    [[nodiscard]] bool has_working_ports(const TransferSpec& spec) const;
    // Some GPUDirect path is proved for the same GPU and ports.
    [[nodiscard]] bool has_proved_gpudirect_for(const TransferSpec& spec) const;
    // Those of the plan, and those that the transfers have shown.
    [[nodiscard]] std::vector<Gap> gaps() const;
    // False for a port without a partner whose GPU is tested through another, and for a remote one.
    [[nodiscard]] bool prevents_a_pass(const Gap& gap) const;
};

}  // namespace peermem
