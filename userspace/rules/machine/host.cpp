#include "rules/machine/host.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "machine/modules/names.hpp"
#include "os/text.hpp"
#include "rules/machine/detection.hpp"
#include "transfer/workload.hpp"

namespace peermem {
namespace {

// Two ranges of the worker, and its queues.
constexpr uint64_t locked_by_a_check = 2 * uint64_t{proof_bytes} + (uint64_t{512} << 10);
// Ubuntu's default, an eighth of the memory, is above this; systemd's 8 MiB is far below.
constexpr uint64_t locked_by_a_job = uint64_t{1} << 30;

Findings check_memlock(const Snapshot& snapshot) {
    const Privileges& privileges = snapshot.privileges;
    if (!privileges.memlock_limit || *privileges.memlock_limit >= locked_by_a_job ||
        ready_ports(snapshot, {}).empty()) {
        return {};
    }
    const Severity if_it_applies = memlock_limit_below_a_check(privileges) ? Severity::error : Severity::warning;
    return {memlock_too_low(snapshot, *privileges.memlock_limit,
                            privileges.may_lock_any_amount ? Severity::info : if_it_applies)};
}

Findings check_event(const Snapshot& snapshot, const KernelEvent& event) {
    const std::vector evidence{fmt::format("{} s after boot: {}", event.record.seconds, event.record.text)};
    // At boot every GB10 logs the line, and the devices come and go for another 20 s.
    constexpr uint64_t well_after_boot = 120;
    switch (event.kind) {
    case KernelEventKind::slot_power:
        if (!snapshot.platform.gb10 || event.record.seconds < well_after_boot) {
            return {};
        }
        return {{Id::gb10_nic_tx_capped,
                 Severity::warning,
                 "ConnectX-7",
                 "the adapter was probed again long after boot, as when a cable is plugged in; after that a GB10 "
                 "often sends at only 13 Gb/s",
                 evidence,
                 {{Actor::administrator, "reboot with the cables in place", "sudo reboot"}}}};
    case KernelEventKind::keys_exhausted:
        return {{Id::nic_mkeys_exhausted,
                 Severity::warning,
                 "mlx5",
                 "an adapter has run out of memory keys since boot, and registering memory fails while it has none",
                 evidence,
                 {{Actor::administrator, "find the programs that hold many regions, and end them", "rdma resource"}}}};
    case KernelEventKind::duplicate_symbol:
        return at_most(snapshot.running.client() != nullptr ? Severity::info : Severity::warning,
                       {duplicate_symbol("kernel log", evidence)});
    default:
        return {{Id::peermem_deadlock,
                 Severity::warning,
                 client_module,
                 "a task has been blocked for minutes inside the peer-memory module since boot",
                 evidence,
                 {{Actor::administrator, "see whether it still is; only a reboot frees it", "sudo dmesg"}}}};
    }
}

Findings check_allocator(const Snapshot& snapshot) {
    Findings findings;
    const auto& gpus = snapshot.gpus.items;
    const bool unreachable = std::any_of(gpus.begin(), gpus.end(),
                                         [](const Gpu& gpu) { return gpu.has_gpudirect() && !gpu.supports_vmm_rdma; });
    for (const std::string name : {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"}) {
        if (contains(snapshot.job.value(name), "expandable_segments:True") && !detections(snapshot).empty()) {
            findings.push_back({Id::vmm_allocation,
                                unreachable ? Severity::warning : Severity::info,
                                name,
                                unreachable
                                    ? "PyTorch will allocate VMM ranges, and this GPU has no GPUDirect RDMA for those"
                                    : "PyTorch will allocate VMM ranges of several parts, which programs that "
                                      "register tensors themselves often fail on",
                                {snapshot.job.describe(name)},
                                {{Actor::user, "if registering a tensor fails", "unset " + name}}});
        }
    }
    return findings;
}

}  // namespace

std::optional<uint64_t> memlock_limit_below_a_check(const Privileges& privileges) {
    const auto& limit = privileges.memlock_limit;
    return !privileges.may_lock_any_amount && limit && *limit < locked_by_a_check ? limit : std::nullopt;
}

std::optional<uint64_t> memlock_limit_for_jobs(const Privileges& privileges) {
    const auto& limit = privileges.memlock_limit;
    return !privileges.may_lock_any_amount && limit && *limit < locked_by_a_job ? limit : std::nullopt;
}

Finding memlock_too_low(const Snapshot& snapshot, uint64_t limit, Severity severity) {
    const Privileges& privileges = snapshot.privileges;
    Finding finding{Id::memlock,
                    severity,
                    "RLIMIT_MEMLOCK",
                    privileges.may_lock_any_amount
                        ? "root is exempt from the limit on locked memory, but other users' jobs with it cannot "
                          "register their buffers"
                        : "the limit on locked memory is too low to register a job's buffers",
                    {"ulimit -l is " + size_text(limit)}};
    if (snapshot.platform.is_container) {
        finding.fix = {{Actor::container_operator, "start the container with --ulimit memlock=-1"}};
    } else {
        finding.fix = {privileges.memlock_lifted
                           ? Remedy{Actor::user, "log in again; the limit is already lifted for new logins"}
                           : Remedy{Actor::administrator, "lift it for new logins", "sudo peermem-check fix"},
                       {Actor::administrator, "for a service such as slurmd, set LimitMEMLOCK=infinity in its unit"}};
    }
    return finding;
}

Finding duplicate_symbol(const std::string& subject, std::vector<std::string> evidence) {
    return {Id::duplicate_symbol,
            Severity::error,
            subject,
            "a module was refused because a loaded one already exports the same symbols",
            std::move(evidence),
            {{Actor::administrator,
              "keep only one of the two: on Jetson nvidia or nvidia-p2p, elsewhere one RDMA "
              "stack and one GPU driver; then reboot"}}};
}

Findings check_host(const Snapshot& snapshot) {
    Findings findings = check_memlock(snapshot);
    for (const auto& event : snapshot.kernel_events) {
        append(findings, check_event(snapshot, event));
    }
    append(findings, check_allocator(snapshot));
    return findings;
}

}  // namespace peermem
