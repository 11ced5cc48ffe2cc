#include "rules/job/readiness.hpp"

#include <strings.h>

#include <algorithm>

#include "os/text.hpp"
#include "rules/job/nccl.hpp"

namespace peermem {
namespace {

constexpr const char* enable_ibgda = "NVSHMEM_IB_ENABLE_IBGDA";
constexpr const char* nic_handler = "NVSHMEM_IBGDA_NIC_HANDLER";

bool handler_is(const JobSettings& job, const char* name) {
    return strcasecmp(job.value(nic_handler).c_str(), name) == 0;
}

// If the GPU driver's parameters are unknown, as in most copied trees, these features are reported only on request.
bool is_worth_mentioning(const Snapshot& snapshot) {
    return snapshot.host && snapshot.host->peer_mapping_override.has_value() && !ready_ports(snapshot, {}).empty() &&
           std::ranges::any_of(known_gpus(snapshot), &Gpu::has_gpudirect);
}

Finding not_recorded(Id id, const char* feature) {
    return Finding(id, feature)
        .with_summary(feature + std::string(" is expected, but this snapshot does not show whether it is set up."))
        .with_remedies({{Actor::administrator, "Take a new snapshot with this release", "sudo peermem-check snapshot"}})
        .given(Circumstance::asked_for);
}

bool is_mlx5(const Snapshot& snapshot, const Port& port) {
    const PciRoute route = nic_of(snapshot, port).route;
    return route.empty() ? port.device.starts_with("mlx5")
                         : route.back()->vendor == pci_id::mellanox && route.back()->driver != "mlx4_core";
}

struct Obstacle {
    Finding finding;
    // IBGDA may still run, more slowly or with some releases of NVSHMEM.
    bool is_partial = false;
};

Finding ibgda_lacks(const std::string& what) {
    return Finding(Id::ibgda_unavailable, "IBGDA").with_brief(what).with_evidence(what);
}

// From NVSHMEM's ibgda.cpp.
std::optional<Obstacle> ibgda_obstacle(const Snapshot& snapshot, const HostState& host) {
    const JobSettings& job = snapshot.job;
    if (std::ranges::none_of(known_gpus(snapshot), &Gpu::has_gpudirect)) {
        return Obstacle{ibgda_lacks("no GPU has GPUDirect RDMA").with_remedies({})};
    }
    const auto ports = filtered(ready_ports(snapshot, {}), [&](const Port& port) { return is_mlx5(snapshot, port); });
    if (ports.empty()) {
        return Obstacle{ibgda_lacks("no active port belongs to a ConnectX (mlx5) adapter").with_remedies({})};
    }
    const bool has_gdrcopy = host.has_gdrcopy_device && !is_on_for_nvshmem(job, "NVSHMEM_DISABLE_GDRCOPY");
    if (handler_is(job, "cpu") && !has_gdrcopy) {
        return Obstacle{ibgda_lacks("the CPU is selected as the NIC handler, but GDRCopy is missing")
                            .with_evidence(job.describe(nic_handler))
                            .with_remedies({remedy::provide_gdrcopy_device()})};
    }
    if (host.peer_mapping_override != true && !handler_is(job, "cpu") && !handler_is(job, "cpu_host_memory")) {
        Finding finding =
            ibgda_lacks(host.peer_mapping_override.has_value() ? "the GPU driver lacks PeerMappingOverride=1"
                                                               : "/proc/driver/nvidia/params cannot be read");
        if (has_gdrcopy) {
            finding.with_summary("IBGDA can run only in the slower CPU-assisted mode, through GDRCopy.");
        }
        return Obstacle{finding, has_gdrcopy};
    }
    const std::string prefix = job.find("NVSHMEM_HCA_PREFIX") != nullptr ? job.value("NVSHMEM_HCA_PREFIX") : "mlx5";
    if (std::ranges::none_of(ports, [&](const Port& port) { return contains(port.device, prefix); })) {
        return Obstacle{
            ibgda_lacks("NVSHMEM skips adapters whose name lacks '" + prefix + "'")
                .with_evidence("active: " + labels(ports))
                .with_remedies({{Actor::user, "Set NVSHMEM_HCA_PREFIX to the start of the adapters' names"}}),
            true};
    }
    return std::nullopt;
}

// The setting that requests GDRCopy, or empty.
std::string request_for_gdrcopy(const JobSettings& job) {
    if (job.number("NCCL_GDRCOPY_ENABLE").value_or(0) != 0) {
        return job.describe("NCCL_GDRCOPY_ENABLE");
    }
    return ucx_requests_transport(job, "gdr_copy") ? job.describe("UCX_TLS") : "";
}

}  // namespace

Findings check_ibgda(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const bool is_expected = facts.run.options.expects_ibgda;
    const bool is_on = is_on_for_nvshmem(snapshot.job, enable_ibgda);
    if (!snapshot.host) {
        return is_expected ? Findings{not_recorded(Id::ibgda_unavailable, "IBGDA")} : Findings();
    }
    const auto obstacle = ibgda_obstacle(snapshot, *snapshot.host);
    if (!obstacle || !(is_expected || is_on || is_worth_mentioning(snapshot))) {
        return {};
    }
    Finding finding = obstacle->finding;
    const bool is_certain = !obstacle->is_partial && snapshot.host->peer_mapping_override.has_value();
    return {finding.with_evidence(is_on ? snapshot.job.describe(enable_ibgda) : "")
                .given(Circumstance::asked_for, is_on || is_expected)
                .given(Circumstance::causes_failure, is_on && is_certain)
                .given(Circumstance::demanded, is_expected && !obstacle->is_partial)};
}

Findings check_gdrcopy(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const bool is_expected = facts.run.options.expects_gdrcopy;
    if (!snapshot.host) {
        return is_expected ? Findings{not_recorded(Id::gdrcopy_unavailable, "GDRCopy")} : Findings();
    }
    const bool has_device = snapshot.host->has_gdrcopy_device;
    const std::string request = request_for_gdrcopy(snapshot.job);
    if ((has_device && snapshot.job.libraries.has_gdrcopy) ||
        !(is_expected || !request.empty() || is_worth_mentioning(snapshot))) {
        return {};
    }
    const std::string lack = has_device ? "libgdrapi.so.2 is not on the loader's path" : "/dev/gdrdrv cannot be opened";
    // The library may be in the job's own image, but the device has to come from the host.
    return {Finding(Id::gdrcopy_unavailable, "GDRCopy")
                .with_brief(lack)
                .with_evidence(lack)
                .with_evidence(request)
                .with_remedies({has_device ? Remedy{Actor::user, "Install GDRCopy's library where the job runs"}
                                           : remedy::provide_gdrcopy_device()})
                .given(Circumstance::asked_for, is_expected || !request.empty())
                .given(Circumstance::demanded, is_expected && !has_device)};
}

std::vector<std::string> ready_features(const Snapshot& snapshot) {
    std::vector<std::string> features;
    if (snapshot.host && !ibgda_obstacle(snapshot, *snapshot.host)) {
        features.emplace_back("IBGDA");
    }
    if (snapshot.host && snapshot.host->has_gdrcopy_device && snapshot.job.libraries.has_gdrcopy) {
        features.emplace_back("GDRCopy");
    }
    return features;
}

}  // namespace peermem
