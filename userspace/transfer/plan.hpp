#pragma once

// Plans the transfers of a check or a measurement.

#include "transfer/rails.hpp"
#include "transfer/workload.hpp"

namespace peermem {

// A device or path that was selected but is not tested.
struct Gap {
    enum class Cause { no_partner, too_many_rails, no_data_direct };

    Cause cause;
    DeviceRef device;
    Where where = Where::here;
    std::string detail{};

    bool operator==(const Gap&) const = default;
};

struct Plan {
    // The controls: a host-memory transfer through each port, which shows that the adapter works without the GPU.
    std::vector<TransferSpec> controls;
    // The proofs: a transfer for each GPU, through its nearest port.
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
    // Removes the transfers of a guessed pair of ports that cannot reach each other, and records the gap.
    void withdraw(const TransferSpec& control, const std::string& reason);
};

struct TransferChoice {
    std::vector<Path> paths{Path::peer_memory, Path::dma_buf, Path::pinned_host, Path::host};
    std::vector<Allocation> allocations{Allocation::plain};
    // If absent, only a quick proof is run.
    std::optional<MeasureOptions> measure{};
    // If listed here, dma-buf is tried only where both drivers support it, and pinned-host only without GPUDirect.
    std::vector<Path> only_where_useful{};
};

// Plans a loopback if `remote` is null.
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
    // True if the transfer's control has passed, and its ports have not failed since.
    [[nodiscard]] bool has_working_ports(const TransferSpec& spec) const;
    // True if any GPUDirect path was proved for the same GPU and ports.
    [[nodiscard]] bool has_proved_gpudirect_for(const TransferSpec& spec) const;
    // The gaps of the plan, and those that the transfers have revealed.
    [[nodiscard]] std::vector<Gap> gaps() const;
    // False for a port without a partner if the port is remote, or if its GPU is tested through another port.
    [[nodiscard]] bool prevents_a_pass(const Gap& gap) const;
};

}  // namespace peermem
