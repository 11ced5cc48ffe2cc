#include "rules/transfer/transfers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "machine/net/port_counters.hpp"
#include "os/text.hpp"
#include "rules/machine/detection.hpp"
#include "rules/machine/host.hpp"

namespace peermem {
namespace {

std::string memory_of(const TransferSpec& spec) {
    if (!is_gpudirect(spec.path)) {
        return fmt::format("{} memory", name_of(spec.path));
    }
    return fmt::format("GPU memory{} by {}{}", spec.allocation == Allocation::vmm ? " (VMM)" : "", name_of(spec.path),
                       spec.remote_path ? fmt::format(" ({} at the other end)", name_of(*spec.remote_path)) : "");
}

std::string what_happened(const TransferResult& result) {
    if (result.is_unfinished()) {
        return memory_of(result.spec) + ": " + result.detail;
    }
    if (result.stage != Stage::transfer && result.stage != Stage::verify) {
        return fmt::format("{}, at the step '{}': {}", memory_of(result.spec), name_of(result.stage), result.detail);
    }
    return step_text(result) + ": " + result.detail;
}

Remedy read_log() {
    return {Actor::administrator, "read the driver's reason", "sudo dmesg"};
}

class FailedTransfer {
public:
    FailedTransfer(const Snapshot& snapshot, const Run& run, const TransferResult& result)
        : snapshot_(snapshot), run_(run), result_(result) {}

    [[nodiscard]] Finding judge() const {
        if (was_not_finished(result_)) {
            return not_finished();
        }
        if (result_.stage == Stage::verify) {
            return about_this(wrong_bytes);
        }
        if (result_.stage == Stage::route && result_.status == Status::unavailable && result_.error_number == 0) {
            return finding(
                Id::gid_index_wrong, Severity::error, "the two ends have no address in common",
                {{Actor::user, "leave out --gid-index and --pkey, or give both ports an address of one kind"}});
        }
        if (result_.where == Where::network) {
            return on_the_wire();
        }
        if (result_.stage == Stage::transfer && result_.where == Where::unknown && has_carried_others()) {
            return finding(
                Id::roce_unreachable, Severity::error,
                "this transfer broke down, though the path carried others and each machine passes by itself",
                {{Actor::administrator, "look for lost packets, in the counters and in the switches' flow control"}});
        }
        if (result_.stage == Stage::transfer) {
            return on_gpu() ? about_this(path_blocked) : adapter_failed();
        }
        if (result_.status == Status::timeout) {
            return hung();
        }
        if (result_.status == Status::failed && result_.stage != Stage::copy) {
            return finding(Id::worker_failed, Severity::error, "the worker died inside a driver call", {read_log()});
        }
        if ((result_.stage == Stage::allocate || result_.stage == Stage::copy) && result_.spec.local.gpu) {
            return finding(Id::cuda_failed, result_.status == Status::failed ? Severity::error : Severity::warning,
                           "CUDA could not use this GPU",
                           {{Actor::user, "check its memory and compute mode", "nvidia-smi"}});
        }
        return refused();
    }

private:
    [[nodiscard]] bool on_gpu() const { return is_gpudirect(result_.spec.path); }

    [[nodiscard]] bool has_carried_others() const {
        return std::any_of(run_.transfers.begin(), run_.transfers.end(),
                           [&](const TransferResult& other) { return other.spec == result_.spec && other.is_ok(); });
    }

    [[nodiscard]] Finding finding(Id id, Severity severity, std::string summary, std::vector<Remedy> fix) const {
        return {id,
                severity,
                subject_of(result_.spec),
                std::move(summary),
                {what_happened(result_)},
                std::move(fix),
                devices_of(result_.spec)};
    }

    [[nodiscard]] Finding about_this(Finding (*make)(std::string, std::vector<std::string>)) const {
        Finding made = make(subject_of(result_.spec), {what_happened(result_)});
        made.devices = devices_of(result_.spec);
        if (result_.spec.remote && result_.where != Where::network) {
            made.evidence.emplace_back(result_.where == Where::unknown
                                           ? "each machine passes by itself, so suspect the way between them too"
                                           : "it also fails on this machine by itself");
        }
        return made;
    }

    [[nodiscard]] Finding too_little_memory() const {
        return finding(Id::path_unproven, Severity::warning,
                       "this path was not tested, because the machine has too little free memory for the buffers",
                       {{Actor::user, "give a smaller --size or fewer --queues, or free some memory", "free -h"}});
    }

    [[nodiscard]] Finding not_finished() const {
        if (result_.error_number == EMFILE || result_.error_number == ENFILE) {
            return finding(Id::open_files_limit, Severity::warning,
                           "this path was not tested, because no more files may be opened",
                           {{Actor::user, "raise the hard limit, which this shows", "ulimit -Hn"}});
        }
        if (result_.error_number == ENOMEM) {
            return too_little_memory();
        }
        return finding(Id::path_unproven, Severity::warning, "the test of this path was not finished",
                       {{Actor::user, "run it again; if time was short, with a longer --timeout"}});
    }

    [[nodiscard]] Finding adapter_failed() const {
        return finding(Id::adapter_failed, Severity::error,
                       "the adapter cannot even move host memory, so the fault is not in the GPU path", {read_log()});
    }

    [[nodiscard]] Finding on_the_wire() const {
        if (run_.link_went_down(result_.spec)) {
            return finding(Id::roce_unreachable, Severity::error, "the link went down during the transfer",
                           {{Actor::administrator, "check the cable and its transceivers at both ends", "rdma link"}});
        }
        const bool is_first = result_.spec.path == Path::host && result_.step == run_.plan.control_load.steps.at(0);
        constexpr uint16_t always_fits = 1024;
        if (is_first && result_.handshake_done && result_.bytes == 0 && result_.wire &&
            result_.wire->mtu > always_fits) {
            return finding(Id::mtu_mismatch, Severity::error,
                           fmt::format("small packets get through and none of {} bytes does, so something on the way "
                                       "has a smaller MTU than the two ports",
                                       result_.wire->mtu),
                           {{Actor::user, "confirm it by running this again with --mtu 1024"},
                            {Actor::administrator, "allow jumbo frames on every switch between the two"}});
        }
        return about_this(no_answer_on_the_wire);
    }

    [[nodiscard]] Finding no_dma_buf() const {
        const bool is_unexpected = has_dma_buf(snapshot_) || run_.options.insists_on(Path::dma_buf);
        return finding(
            Id::dma_buf_unavailable, is_unexpected ? Severity::warning : Severity::info,
            has_dma_buf(snapshot_) ? "the GPU and the adapter both offer dma-buf, yet registering one failed"
                                   : "the GPU's or the adapter's driver does not offer dma-buf",
            {{Actor::administrator, "it takes NVIDIA's open kernel driver, CUDA 11.7, Linux 5.12 and rdma-core 34"}});
    }

    [[nodiscard]] Finding hung() const {
        const bool in_client = result_.spec.path == Path::peer_memory && result_.stage == Stage::registration;
        return finding(in_client ? Id::peermem_deadlock : Id::driver_hung, Severity::error,
                       in_client ? "registering GPU memory did not return" : "a driver call did not return",
                       {{Actor::administrator, "look for blocked tasks; only a reboot frees them", "sudo dmesg"}});
    }

    [[nodiscard]] Finding refused() const {
        const int error = result_.error_number;
        if (const auto limit = run_.measures ? memlock_limit_for_jobs(snapshot_.privileges)
                                             : memlock_limit_below_a_check(snapshot_.privileges);
            limit && (error == ENOMEM || error == EPERM)) {
            Finding cause = memlock_too_low(snapshot_, *limit, Severity::error);
            cause.evidence.push_back(what_happened(result_));
            return cause;
        }
        if (!on_gpu() || result_.stage != Stage::registration) {
            const auto& events = snapshot_.kernel_events;
            const bool out_of_keys = std::any_of(events.begin(), events.end(), [](const KernelEvent& event) {
                return event.kind == KernelEventKind::keys_exhausted;
            });
            return error == ENOMEM && !out_of_keys ? too_little_memory() : adapter_failed();
        }
        if (error == ENOMEM) {
            return finding(Id::bar1_too_small, Severity::error,
                           "the GPU has no room left in BAR1, its window on the PCIe bus",
                           {{Actor::user, "see its size and use", "nvidia-smi -q -d MEMORY"},
                            {Actor::administrator, "enable Above 4G Decoding and Resizable BAR in the firmware"}});
        }
        if (result_.spec.allocation == Allocation::vmm && run_.has_gpudirect_beside(result_.spec)) {
            return finding(
                Id::vmm_allocation, Severity::warning,
                "memory from cuMemCreate cannot be registered this way, although other GPU memory can",
                {{Actor::user, "turn off PyTorch's expandable segments and NCCL_CUMEM_ENABLE, or use the other path"}});
        }
        if (result_.spec.path == Path::dma_buf) {
            return no_dma_buf();
        }
        return finding(Id::gpu_mr_bad_address, Severity::error,
                       error == EFAULT
                           ? "a peer-memory client is loaded, yet the adapter's driver cannot register GPU memory"
                           : "the GPU driver or the client refused to map GPU memory for this adapter",
                       {read_log()});
    }

    const Snapshot& snapshot_;
    const Run& run_;
    const TransferResult& result_;
};

Findings check_counters(const std::vector<PortCounters>& ports) {
    Findings findings;
    for (const auto& port : ports) {
        std::vector<std::string> evidence;
        for (const auto& [name, values] : port.values) {
            if (values.after > values.before && counts_link_damage(name)) {
                evidence.push_back(fmt::format("{} rose from {} to {}", name, values.before, values.after));
            }
        }
        if (!evidence.empty()) {
            findings.push_back({Id::link_errors,
                                Severity::warning,
                                port.port.label(),
                                "the link damaged packets or went down during the transfer",
                                evidence,
                                {{Actor::administrator, "clean, reseat or replace the cable and its transceivers"}},
                                {port.port.nic}});
        }
    }
    return findings;
}

}  // namespace

bool was_unclaimed(const TransferResult& result) {
    return result.spec.path == Path::peer_memory && result.stage == Stage::registration &&
           result.error_number == EFAULT && result.where != Where::there;
}

bool was_not_finished(const Outcome& result) {
    const int error = result.error_number;
    return result.is_unfinished() || error == EMFILE || error == ENFILE ||
           (error == ENOMEM && result.stage == Stage::allocate);
}

std::string subject_of(const TransferSpec& spec) {
    return spec.local.gpu ? spec.local.gpu->text() + "/" + spec.local.nic : spec.local.nic;
}

std::vector<std::string> devices_of(const TransferSpec& spec) {
    return {spec.local.gpu ? spec.local.gpu->text() : spec.local.nic, spec.local.nic};
}

std::string step_text(const TransferResult& result) {
    constexpr std::array operations{"RDMA WRITE", "RDMA READ", "SEND"};
    return fmt::format("{} of {} {} {}", operations.at(static_cast<size_t>(result.step.operation)),
                       size_text(result.step.size), result.step.direction == Direction::in ? "into" : "out of",
                       memory_of(result.spec));
}

Finding wrong_bytes(std::string subject, std::vector<std::string> evidence) {
    return {Id::data_mismatch,
            Severity::error,
            std::move(subject),
            "the transfer completed, and the bytes were wrong; jobs on this path compute on bad data",
            std::move(evidence),
            {{Actor::administrator, "take the node out of service, and look for IOMMU and PCIe errors", "sudo dmesg"}}};
}

Finding path_blocked(std::string subject, std::vector<std::string> evidence) {
    return {Id::p2p_path_blocked,
            Severity::error,
            std::move(subject),
            "GPU memory registers and host memory works, but the adapter cannot reach the GPU over PCIe",
            std::move(evidence),
            {{Actor::administrator, "see the bridges between the two; in a virtual machine, ask for the host's",
              "sudo peermem-check topo"},
             {Actor::administrator, "look for IOMMU faults", "sudo dmesg | grep -iE 'DMAR|AMD-Vi|SMMU'"},
             {Actor::user, "until then, keep NCCL off this path", "export NCCL_NET_GDR_LEVEL=0"}}};
}

Finding no_answer_on_the_wire(std::string subject, std::vector<std::string> evidence) {
    return {
        Id::roce_unreachable,
        Severity::error,
        std::move(subject),
        "RDMA packets do not get through between the ports, whatever the memory",
        std::move(evidence),
        {{Actor::administrator, "check the cable, and that both ports are up and in one subnet or routed", "rdma link"},
         {Actor::administrator, "on RoCE, let UDP port 4791 and this traffic class through the switches"}}};
}

std::optional<Finding> check_transfer(const Snapshot& snapshot, const Run& run, const TransferResult& result) {
    if (result.is_ok() || result.where == Where::there || result.where == Where::agent ||
        (was_unclaimed(result) && snapshot.running.client() == nullptr)) {
        return std::nullopt;
    }
    return FailedTransfer(snapshot, run, result).judge();
}

Findings check_transfers(const Snapshot& snapshot, const Run& run) {
    Findings findings = check_counters(run.counters);
    for (const auto& result : run.transfers) {
        if (const auto finding = check_transfer(snapshot, run, result)) {
            const bool has_alternative =
                run.has_alternative_path(result.spec) && !run.options.insists_on(result.spec.path);
            append(findings, at_most(has_alternative ? Severity::warning : Severity::error, {*finding}));
        }
    }
    return merged(findings);
}

}  // namespace peermem
