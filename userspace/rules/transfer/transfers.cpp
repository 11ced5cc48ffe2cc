#include "rules/transfer/transfers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "findings/completion_status.hpp"
#include "findings/merge.hpp"
#include "machine/net/rdma_devices.hpp"
#include "os/text.hpp"
#include "rules/job/detection.hpp"
#include "rules/machine/host.hpp"
#include "rules/machine/queue_pairs.hpp"

namespace peermem {
namespace {

std::string memory_of(const TransferSpec& spec) {
    if (!is_gpudirect(spec.path)) {
        return fmt::format("{} memory", name_of(spec.path));
    }
    return fmt::format("GPU memory{} via {}{}{}", spec.allocation == Allocation::vmm ? " (VMM)" : "",
                       name_of(spec.path), spec.wants_data_direct() ? " for Data Direct" : "",
                       spec.remote_path ? fmt::format(" ({} at the other end)", name_of(*spec.remote_path)) : "");
}

std::string describe_failure(const TransferResult& result) {
    if (result.is_unfinished()) {
        return memory_of(result.spec) + ": " + result.detail;
    }
    if (result.stage != Stage::transfer && result.stage != Stage::verify) {
        return fmt::format("{}, in the {} step: {}", memory_of(result.spec), name_of(result.stage), result.detail);
    }
    return step_text(result) + ": " + result.detail;
}

// Finds the cause of one transfer that did not pass.
class FailedTransfer {
public:
    FailedTransfer(const Snapshot& snapshot, const Run& run, const TransferResult& result)
        : snapshot_(snapshot), run_(run), result_(result) {}

    [[nodiscard]] Finding cause() const {
        if (was_not_finished(result_)) {
            return not_finished();
        }
        if (result_.has_wrong_bytes()) {
            return located(Id::data_mismatch);
        }
        if (result_.lost_its_adapter()) {
            return result_.adapter_event == AdapterEvent::fatal ? adapter_died() : link_lost();
        }
        if (result_.stage == Stage::verify) {
            return blocked();
        }
        if (result_.stage == Stage::route && result_.status == Status::unavailable && result_.error_number == 0) {
            return finding(Id::gid_index_wrong)
                .with_summary("The two ends have no compatible address.")
                .with_remedies({{Actor::user,
                                 "Omit --gid-index, --pkey and NCCL_IB_GID_INDEX, or give both ports addresses of "
                                 "the same type"}});
        }
        if (result_.where == Where::network) {
            return in_the_network();
        }
        if (result_.stage == Stage::transfer && result_.where == Where::unknown && passed_another_step()) {
            return unreachable()
                .with_summary(
                    "A transfer between the two machines failed. Other transfers on this path passed, "
                    "and so does each machine in loopback.")
                .with_remedies({{Actor::administrator,
                                 "Look for packet loss in the port counters, and check the switches' flow control"}});
        }
        if (result_.stage == Stage::transfer) {
            return on_gpu() ? blocked() : finding(Id::adapter_failed);
        }
        if (result_.status == Status::timeout) {
            return hung();
        }
        if (result_.status == Status::failed && result_.stage != Stage::copy) {
            return finding(Id::worker_failed)
                .with_summary("The helper program peermem-worker died inside a driver call.")
                .with_remedies({remedy::read_kernel_log()})
                .given(Circumstance::causes_failure);
        }
        if ((result_.stage == Stage::allocate || result_.stage == Stage::copy) && result_.spec.local.gpu) {
            return finding(Id::cuda_failed).given(Circumstance::causes_failure, result_.status == Status::failed);
        }
        return refused();
    }

private:
    [[nodiscard]] bool on_gpu() const { return is_gpudirect(result_.spec.path); }

    [[nodiscard]] bool passed_another_step() const {
        return std::ranges::any_of(
            run_.transfers, [&](const TransferResult& other) { return other.spec == result_.spec && other.is_ok(); });
    }

    [[nodiscard]] Finding finding(Id id) const {
        return Finding(id, subject_of(result_.spec))
            .with_evidence(describe_failure(result_))
            .about(scopes_of(result_.spec));
    }

    // Adds the result of the loopback tests that follow a failure between two machines.
    [[nodiscard]] Finding located(Id id) const {
        if (!result_.spec.remote || result_.adapter_event != AdapterEvent::none) {
            return finding(id);
        }
        return finding(id).with_evidence(
            result_.where == Where::unknown
                ? "each machine passes in loopback, so the network between them is also a suspect"
                : "it also fails in loopback on that machine");
    }

    [[nodiscard]] Finding blocked() const {
        if (result_.control_afterwards == ControlAfterwards::unfinished) {
            return finding(Id::adapter_failed)
                .with_summary(
                    "A transfer with GPU memory failed. The adapter could not be tested again afterwards, "
                    "so the fault may be in the adapter or in its path to the GPU.")
                .with_remedies({{Actor::user, "Run it again with more time", "sudo peermem-check --timeout 600"}});
        }
        Finding blocked = located(Id::p2p_path_blocked);
        if (result_.failed_access == FailedAccess::writes) {
            blocked.with_summary(
                "The adapter's writes never reach GPU memory. It reports success for them, so jobs "
                "that use this path compute on stale data. Transfers with host memory work.");
        } else if (result_.failed_access == FailedAccess::reads) {
            blocked.with_summary(
                "The adapter can write into GPU memory, but cannot read from it. Transfers with host "
                "memory work.");
        }
        return blocked;
    }

    [[nodiscard]] Finding adapter_died() const {
        const std::string& nic = result_.spec.local.nic;
        return Finding(Id::adapter_failed, nic)
            .with_summary(
                "The adapter failed, was reset or lost its driver during the test. This does not indicate a fault in "
                "its path to the GPU.")
            .with_evidence(result_.kernel_messages.empty() ? "the adapter reported IBV_EVENT_DEVICE_FATAL"
                                                           : result_.kernel_messages.front())
            .with_evidence(describe_failure(result_))
            .with_remedies({{Actor::administrator,
                             "Look for the cause in the kernel log, and test again once the adapter has recovered",
                             "sudo dmesg | grep -E 'mlx|infiniband'"}})
            .about(Scope::Kind::adapter, nic)
            .ruling_out_all_causes();
    }

    [[nodiscard]] Finding link_lost() const {
        return unreachable()
            .with_summary("The link went down during the transfer.")
            .with_remedies({{Actor::administrator, "Check the cable and its transceivers at both ends", "rdma link"}});
    }

    // The cause can be at either end. Rule out an MTU mismatch unless the handshake succeeded.
    [[nodiscard]] Finding unreachable() const {
        Finding lost = finding(Id::roce_unreachable);
        if (run_.remote && result_.spec.remote) {
            lost.scopes.push_back({Scope::Kind::adapter, result_.spec.remote->nic, run_.remote->host});
        }
        return result_.handshake_done ? lost : lost.ruling_out(Id::mtu_mismatch);
    }

    [[nodiscard]] Finding too_little_memory() const {
        return finding(Id::path_unproven)
            .with_summary("This path was not tested, because there is too little free memory for the buffers.")
            .with_remedies({{Actor::user, "Use a smaller --size or fewer --queues, or free some memory", "free -h"}});
    }

    [[nodiscard]] Finding not_finished() const {
        if (result_.error_number == EMFILE || result_.error_number == ENFILE) {
            return finding(Id::open_files_limit);
        }
        return result_.error_number == ENOMEM ? too_little_memory() : finding(Id::path_unproven);
    }

    [[nodiscard]] Finding in_the_network() const {
        if (run_.link_went_down(result_.spec)) {
            return link_lost();
        }
        const bool is_first = result_.spec.path == Path::host && result_.step == run_.plan.control_load.steps.at(0);
        constexpr uint16_t always_fits = 1024;
        if (is_first && result_.handshake_done && result_.bytes == 0 && result_.wire &&
            result_.wire->mtu > always_fits) {
            return finding(Id::mtu_mismatch)
                .with_summary(fmt::format("Small packets get through, but packets of {} bytes do not. A switch or a "
                                          "router on the path has a smaller MTU than the two ports.",
                                          result_.wire->mtu))
                .with_remedies({{Actor::administrator, "Enable jumbo frames on every switch between the two machines"},
                                {Actor::user, "To confirm the cause, run the transfer again with --mtu 1024"}})
                .given(Circumstance::causes_failure);
        }
        // An error that the remote adapter has sent back shows that packets do get through.
        const int status = result_.completion_status;
        if (status == 0 || may_be_packet_loss(status)) {
            return unreachable();
        }
        if (fault_behind_completion(status) == Id::mtu_mismatch) {
            return finding(Id::mtu_mismatch)
                .with_summary(
                    "The remote adapter rejected a request as invalid. Most likely the two ends use different RDMA "
                    "MTUs.")
                .with_remedies({{Actor::user, "To confirm the cause, run the transfer again with --mtu 1024"}})
                .given(Circumstance::causes_failure);
        }
        return finding(Id::adapter_failed)
            .with_summary("An adapter failed a work request, although each machine passes in loopback.");
    }

    [[nodiscard]] Finding no_dma_buf() const {
        if (result_.spec.wants_data_direct()) {
            return finding(Id::dma_buf_unavailable)
                .with_summary("GPU memory could not be registered for Data Direct, which NCCL uses on this machine.")
                .with_remedies({{Actor::administrator,
                                 "Check that ACS puts the GPU and the Data Direct function into one IOMMU group",
                                 "sudo rdma_topo check"}})
                .given(Circumstance::causes_failure);
        }
        if (auto paging = lacks_paging(snapshot_, result_.spec.local.nic)) {
            return paging->with_evidence(describe_failure(result_));
        }
        if (has_dma_buf(snapshot_)) {
            return finding(Id::dma_buf_unavailable);
        }
        return finding(Id::dma_buf_unavailable)
            .with_summary("The driver of the GPU or of the adapter does not support dma-buf.")
            .given(Circumstance::unused, !run_.options.requires_path(Path::dma_buf));
    }

    [[nodiscard]] Finding hung() const {
        if (result_.spec.path == Path::peer_memory && result_.stage == Stage::registration) {
            return finding(Id::peermem_deadlock)
                .with_summary("Registering GPU memory through the peer-memory module hung.");
        }
        return finding(Id::driver_hung);
    }

    // An adapter can refuse a queue pair well below the limit that it advertises.
    [[nodiscard]] Finding no_queue_pair() const {
        const bool may_be_memory = result_.error_number == ENOMEM;
        return Finding(Id::queue_pairs_exhausted, result_.spec.local.nic)
            .with_summary("No queue pair could be created.")
            .with_note(may_be_memory ? "The adapter has run out of queue pairs, or the machine has run out of memory."
                                     : "The adapter has run out of resources, or this process's RDMA cgroup has.")
            .with_evidence(describe_failure(result_))
            .about(Scope::Kind::adapter, result_.spec.local.nic)
            .given(Circumstance::causes_failure, !may_be_memory);
    }

    [[nodiscard]] Finding refused() const {
        const int error = result_.error_number;
        const bool lacks_queue_pair = result_.stage == Stage::connect && contains(result_.detail, "ibv_create_qp");
        if (auto full = queue_pairs_nearly_exhausted(snapshot_, result_.spec.local.nic); full && lacks_queue_pair) {
            return full->with_summary("The adapter has run out of queue pairs, so no new connection can be made.")
                .with_evidence(describe_failure(result_))
                .given(Circumstance::causes_failure);
        }
        if (const auto limit = insufficient_memlock_limit(snapshot_.privileges, run_.is_transfer_command());
            limit && (error == ENOMEM || error == EPERM)) {
            return memlock_too_low(snapshot_, *limit)
                .with_evidence(describe_failure(result_))
                .given(Circumstance::causes_failure);
        }
        if (auto handover = kexec_handover(snapshot_);
            handover && error == ENOMEM && !on_gpu() && result_.stage == Stage::registration) {
            return handover->with_evidence(describe_failure(result_)).given(Circumstance::causes_failure);
        }
        if (lacks_queue_pair && (error == ENOMEM || error == EAGAIN)) {
            return no_queue_pair();
        }
        if (!on_gpu() || result_.stage != Stage::registration) {
            const bool out_of_keys = std::ranges::any_of(snapshot_.kernel_events, [](const KernelEvent& event) {
                return event.kind == KernelEventKind::keys_exhausted;
            });
            return error == ENOMEM && !out_of_keys ? too_little_memory() : finding(Id::adapter_failed);
        }
        if (error == ENOMEM) {
            return finding(Id::bar1_too_small);
        }
        if (result_.spec.allocation == Allocation::vmm && run_.has_proved_gpudirect_for(result_.spec)) {
            return finding(Id::vmm_allocation);
        }
        if (result_.spec.path == Path::dma_buf) {
            return no_dma_buf();
        }
        // A missing module, BAR1 and memory keys each give another error, and have been excluded above.
        Finding bad_address = finding(Id::gpu_mr_bad_address).ruling_out_all_causes();
        return error == EFAULT
                   ? bad_address
                   : bad_address.with_summary("The GPU driver or the peer-memory module refused to map GPU memory.");
    }

    const Snapshot& snapshot_;
    const Run& run_;
    const TransferResult& result_;
};

std::optional<Finding> check_iommu(const Snapshot& snapshot, const TransferResult& result) {
    const auto* device = snapshot.devices.find(result.spec.local.nic);
    if (result.adapter_event != AdapterEvent::iommu_fault || result.where == Where::there || device == nullptr ||
        !device->pci) {
        return std::nullopt;
    }
    return Finding(Id::iommu_translating, device->pci->text())
        .with_summary("The IOMMU blocked the adapter's DMA during the test.")
        .with_evidence(result.kernel_messages)
        .about(Scope::Kind::adapter, device->name)
        .given(Circumstance::causes_failure);
}

}  // namespace

bool was_unclaimed(const TransferResult& result) {
    return result.spec.path == Path::peer_memory && result.stage == Stage::registration &&
           result.error_number == EFAULT && !result.lost_its_adapter() && result.where != Where::there;
}

std::string subject_of(const TransferSpec& spec) {
    return spec.local.gpu ? spec.local.gpu->text() + "/" + spec.local.nic : spec.local.nic;
}

Scopes scopes_of(const TransferSpec& spec) {
    Scopes scopes{{Scope::Kind::adapter, spec.local.nic}};
    if (spec.local.gpu) {
        scopes.push_back({Scope::Kind::pci_function, spec.local.gpu->text()});
    }
    return scopes;
}

std::string step_text(const TransferResult& result) {
    constexpr std::array operations{"RDMA WRITE", "RDMA READ", "SEND"};
    return fmt::format("{} of {} {} {}", operations.at(static_cast<size_t>(result.step.operation)),
                       size_text(result.step.size), result.step.direction == Direction::in ? "into" : "out of",
                       memory_of(result.spec));
}

std::optional<Finding> check_transfer(const Snapshot& snapshot, const Run& run, const TransferResult& result) {
    if (result.is_ok() || result.where == Where::there || result.where == Where::agent ||
        result.control_afterwards == ControlAfterwards::failed ||
        (was_unclaimed(result) && snapshot.running.client() == nullptr)) {
        return std::nullopt;
    }
    return FailedTransfer(snapshot, run, result).cause();
}

Findings check_transfers(const Facts& facts) {
    const Run& run = facts.run;
    Findings findings;
    for (const auto& result : run.transfers) {
        if (auto finding = check_transfer(facts.snapshot, run, result)) {
            findings.push_back(
                finding->given(Circumstance::other_path_works,
                               run.has_alternative_path(result.spec) && !run.options.requires_path(result.spec.path)));
        }
        // The kernel logs other addresses for each transfer, and one set of them is enough.
        if (auto fault = check_iommu(facts.snapshot, result);
            fault && find_same(findings, *fault, Sameness::subject) == nullptr) {
            findings.push_back(*std::move(fault));
        }
    }
    return findings;
}

Findings check_port_counters(const Facts& facts) {
    Findings findings;
    for (const auto& [port, values] : facts.run.counters) {
        Finding finding = Finding(Id::link_errors, port.label()).about(Scope::Kind::adapter, port.nic);
        for (const auto& [name, change] : values) {
            if (change.after > change.before && counts_link_damage(name)) {
                finding.with_evidence(fmt::format("{} rose from {} to {}", name, change.before, change.after));
            }
        }
        if (!finding.evidence.empty()) {
            findings.push_back(finding);
        }
    }
    return findings;
}

}  // namespace peermem
