#include "rules/transfers.hpp"

#include <fmt/core.h>

#include "rules/host.hpp"

namespace peermem {
namespace {

std::string what_happened(const TransferResult& result) {
    const std::string memory = result.job.path == Path::peer_memory ? "GPU" : std::string(name_of(result.job.path));
    if (result.stage != Stage::transfer && result.stage != Stage::verify) {
        return fmt::format("{} memory, at the step '{}': {}", memory, name_of(result.stage), result.detail);
    }
    return fmt::format("RDMA {} {} {} memory: {}", result.operation == Operation::write ? "WRITE" : "READ",
                       result.direction == Direction::in ? "into" : "out of", memory, result.detail);
}

class FailedTransfer {
public:
    FailedTransfer(const Snapshot& snapshot, const TransferResult& result) : snapshot_(snapshot), result_(result) {}

    [[nodiscard]] Finding judge() const {
        if (result_.stage == Stage::not_started) {
            return finding(Id::path_unproven, Severity::warning, "this path was not tested",
                           {{Actor::user, "allow longer", "peermem-check --timeout 600"}});
        }
        if (result_.stage == Stage::verify) {
            return finding(Id::data_mismatch, Severity::error,
                           "the transfer completed, and the bytes were wrong; jobs on this path compute on bad data",
                           {{Actor::administrator, "take the node out of service, and look for IOMMU and PCIe errors",
                             "sudo dmesg"}});
        }
        if (result_.stage == Stage::transfer) {
            return on_gpu() ? blocked() : adapter_failed();
        }
        if (result_.status == Status::timeout) {
            return hung();
        }
        if (result_.status == Status::failed && result_.stage != Stage::copy) {
            return finding(Id::worker_failed, Severity::error, "the worker died inside a driver call", {read_log()});
        }
        if (result_.stage == Stage::allocate || result_.stage == Stage::copy) {
            return finding(Id::cuda_failed, result_.status == Status::failed ? Severity::error : Severity::warning,
                           "CUDA could not use this GPU",
                           {{Actor::user, "check its memory and compute mode", "nvidia-smi"}});
        }
        return refused();
    }

private:
    [[nodiscard]] bool on_gpu() const { return result_.job.path == Path::peer_memory; }
    static Remedy read_log() { return {Actor::administrator, "read the driver's reason", "sudo dmesg"}; }

    [[nodiscard]] Finding finding(Id id, Severity severity, std::string summary, std::vector<Remedy> fix) const {
        const Job& job = result_.job;
        return {id,
                severity,
                job.gpu ? job.gpu->text() + "/" + job.nic : job.nic,
                std::move(summary),
                {what_happened(result_)},
                std::move(fix),
                {job.gpu ? job.gpu->text() : job.nic, job.nic}};
    }

    [[nodiscard]] Finding adapter_failed() const {
        return finding(Id::adapter_failed, Severity::error,
                       "the adapter cannot even move host memory, so the fault is not in the GPU path", {read_log()});
    }

    [[nodiscard]] Finding blocked() const {
        return finding(
            Id::p2p_path_blocked, Severity::error,
            "GPU memory registers and host memory works, but the adapter cannot reach the GPU over PCIe",
            {{Actor::administrator, "see the bridges between the two; in a virtual machine, ask for the host's",
              "sudo peermem-check topo"},
             {Actor::administrator, "look for IOMMU faults", "sudo dmesg | grep -iE 'DMAR|AMD-Vi|SMMU'"},
             {Actor::user, "until then, keep NCCL off this path", "export NCCL_NET_GDR_LEVEL=0"}});
    }

    [[nodiscard]] Finding hung() const {
        const bool in_client = on_gpu() && result_.stage == Stage::registration;
        return finding(in_client ? Id::peermem_deadlock : Id::driver_hung, Severity::error,
                       in_client ? "registering GPU memory did not return" : "a driver call did not return",
                       {{Actor::administrator, "look for blocked tasks; only a reboot frees them", "sudo dmesg"}});
    }

    [[nodiscard]] Finding refused() const {
        const int error = result_.error_number;
        if (const auto limit = crippling_memlock_limit(snapshot_.privileges);
            limit && (error == ENOMEM || error == EPERM)) {
            Finding cause = memlock_too_low(snapshot_, *limit, Severity::error);
            cause.evidence.push_back(what_happened(result_));
            return cause;
        }
        if (!on_gpu() || result_.stage != Stage::registration) {
            return adapter_failed();
        }
        if (error == ENOMEM) {
            return finding(Id::bar1_too_small, Severity::error,
                           "the GPU has no room left in BAR1, its window on the PCIe bus",
                           {{Actor::user, "see its size and use", "nvidia-smi -q -d MEMORY"},
                            {Actor::administrator, "enable Above 4G Decoding and Resizable BAR in the firmware"}});
        }
        return finding(Id::gpu_mr_bad_address, Severity::error,
                       error == EFAULT
                           ? "a peer-memory client is loaded, yet the adapter's driver cannot register GPU memory"
                           : "the GPU driver or the client refused to map GPU memory for this adapter",
                       {read_log()});
    }

    const Snapshot& snapshot_;
    const TransferResult& result_;
};

}  // namespace

bool was_unclaimed(const TransferResult& result) {
    return result.job.path == Path::peer_memory && result.stage == Stage::registration && result.error_number == EFAULT;
}

Findings judge_transfers(const Snapshot& snapshot, const std::vector<TransferResult>& results) {
    Findings findings;
    for (const auto& result : results) {
        if (result.status != Status::ok && !(was_unclaimed(result) && snapshot.running.client() == nullptr)) {
            findings.push_back(FailedTransfer(snapshot, result).judge());
        }
    }
    return findings;
}

}  // namespace peermem
