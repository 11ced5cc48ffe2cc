#include "rules/job/detection.hpp"

#include <algorithm>

#include "machine/modules/names.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// The indicators from which a library concludes that GPUDirect is available.
enum Indicator : unsigned {
    peers_nv_mem = 1,
    peers_nv_mem_nc = 2,
    peers_nvidia_peermem = 4,
    module_version = 8,
    legacy_module_version = 16,
    dma_buf = 32,
};

struct Releases {
    std::string_view library;
    std::string_view since;
    unsigned indicators;
};

// From the sources of each release, newest first.
constexpr std::array<Releases, 10> releases{{
    {"NCCL", "2.27", dma_buf | peers_nv_mem | peers_nv_mem_nc | module_version},
    {"NCCL", "2.26", dma_buf | peers_nv_mem | peers_nv_mem_nc | module_version},
    {"NCCL", "2.23", dma_buf | peers_nv_mem | peers_nv_mem_nc | module_version},
    {"NCCL", "2.22", dma_buf | peers_nv_mem | peers_nv_mem_nc},
    {"NCCL", "2.13", dma_buf | peers_nv_mem | peers_nvidia_peermem},
    {"NCCL", "2.9.8", peers_nv_mem | peers_nvidia_peermem},
    {"NCCL", "", peers_nv_mem},
    {"UCX", "1.18", dma_buf | peers_nv_mem | module_version | legacy_module_version},
    {"UCX", "1.14", dma_buf | peers_nv_mem},
    {"UCX", "", peers_nv_mem},
}};

unsigned client_indicators(const RunningKernel& kernel) {
    const auto listed = [&](const char* name, Indicator indicator) {
        return contains(kernel.memory_peers, name) ? indicator : 0U;
    };
    const auto has_version = [&](const char* name, Indicator indicator) {
        return kernel.find(name) != nullptr && !kernel.find(name)->version.empty() ? indicator : 0U;
    };
    return listed("nv_mem", peers_nv_mem) | listed("nv_mem_nc", peers_nv_mem_nc) |
           listed("nvidia-peermem", peers_nvidia_peermem) | has_version(client_module, module_version) |
           has_version(legacy_client_module, legacy_module_version);
}

bool nccl_disables_gpudirect(const JobSettings& job) {
    return nccl_level(job, "NCCL_NET_GDR_LEVEL").value_or(NcclLevel::switches) < NcclLevel::one_switch;
}

// From ncclTopoCheckGdr. The path through a Grace counts from 2.26 on request, and from 2.27 by default.
bool is_near_enough_for_nccl(const Snapshot& snapshot, const Pair& pair, std::string_view release) {
    const auto is_since = [&](std::string_view first) { return parse_version(release) >= parse_version(first); };
    const bool allows_grace =
        is_since("2.26") && snapshot.job.number("NCCL_NET_GDR_C2C").value_or(is_since("2.27") ? 1 : 0) != 0;
    const NcclLevel level =
        nccl_level(snapshot.job, "NCCL_NET_GDR_LEVEL").value_or(allows_grace ? NcclLevel::grace : NcclLevel::switches);
    // Data Direct also came with 2.27.
    switch (is_since("2.27") ? pair.distance : separation(snapshot, pair.to_gpu, pair.nic.route).first) {
    case Distance::one_switch:
        return level >= NcclLevel::one_switch;
    case Distance::switches:
        return level >= NcclLevel::switches;
    case Distance::host_bridge:
    case Distance::numa_node:
        return level >= (is_below_grace(pair.to_gpu) ? NcclLevel::grace : NcclLevel::one_cpu);
    case Distance::system:
        return level == NcclLevel::system;
    case Distance::unknown:
        break;
    }
    return true;
}

// One near pair is enough, because the other GPUs can send through its GPU (PXN).
bool is_too_distant_for_nccl(const Snapshot& snapshot, const Pairs& pairs, std::string_view release) {
    const auto is_near = [&](const Pair& pair) { return is_near_enough_for_nccl(snapshot, pair, release); };
    return !pairs.empty() && std::ranges::none_of(pairs, is_near);
}

// NCCL and UCX choose dma-buf on such a machine, and do not fall back to the module when it fails.
bool advertises_unusable_dma_buf(const Snapshot& snapshot) {
    return std::ranges::any_of(snapshot.gpus.items, &Gpu::supports_dma_buf) &&
           std::ranges::any_of(snapshot.ports.items, &Port::lacks_paging);
}

Detected route_for(const Snapshot& snapshot, const Releases& row) {
    const bool is_nccl = row.library == "NCCL";
    if (is_nccl && nccl_disables_gpudirect(snapshot.job)) {
        return Detected::none;
    }
    const bool tries_dma_buf =
        (row.indicators & dma_buf) != 0 && !(is_nccl && snapshot.job.number("NCCL_DMABUF_ENABLE") == 0);
    if (tries_dma_buf && has_dma_buf(snapshot)) {
        return Detected::dma_buf;
    }
    if (tries_dma_buf && advertises_unusable_dma_buf(snapshot)) {
        return Detected::none;
    }
    if ((row.indicators & client_indicators(snapshot.running)) != 0) {
        return Detected::peer_memory;
    }
    const bool unseen = !snapshot.running.modules_seen || (tries_dma_buf && snapshot.gpus.items.empty());
    return unseen ? Detected::unknown : Detected::none;
}

Detected route_of_nccl(const Snapshot& snapshot, std::string_view installed) {
    return route_for(snapshot, *std::ranges::find_if(releases, [&](const Releases& row) {
                         return parse_version(row.since) <= parse_version(installed);
                     }));
}

Finding cannot_detect(std::string subject) {
    return Finding(Id::nccl_cannot_detect, std::move(subject))
        .with_evidence("/sys/kernel/mm/memory_peers is missing, as it is on Linux 6.6 and later");
}

}  // namespace

std::optional<NcclLevel> nccl_level(const JobSettings& job, const std::string& variable) {
    using enum NcclLevel;
    constexpr std::pair<std::string_view, NcclLevel> names[]{
        {"LOC", local},    {"NVL", nvlink}, {"NVB", nvlink}, {"C2C", nvlink},  {"PIX", one_switch},
        {"PXB", switches}, {"P2C", grace},  {"PXN", grace},  {"PHB", one_cpu}, {"SYS", NcclLevel::system}};
    constexpr std::array numbered{local, one_switch, switches, one_cpu, NcclLevel::system};
    const std::string value = job.value(variable);
    if (const auto* named = find_first(names, [&](const auto& it) { return it.first == value; })) {
        return named->second;
    }
    if (value.find_first_of("0123456789") != 0) {
        return std::nullopt;
    }
    constexpr int64_t last = std::ssize(numbered) - 1;
    return numbered.at(static_cast<size_t>(std::min(job.number(variable).value_or(last), last)));
}

bool has_dma_buf(const Snapshot& snapshot) {
    return std::ranges::any_of(snapshot.gpus.items, &Gpu::supports_dma_buf) &&
           std::ranges::any_of(snapshot.ports.items, &Port::takes_dma_buf);
}

std::optional<Finding> lacks_paging(const Snapshot& snapshot, const std::string& nic) {
    const auto is_match = [&](const Port& port) { return port.device == nic && port.lacks_paging; };
    if (!advertises_unusable_dma_buf(snapshot) || std::ranges::none_of(snapshot.ports.items, is_match)) {
        return std::nullopt;
    }
    return Finding(Id::dma_buf_unavailable, nic)
        .with_summary(
            "This adapter cannot register a dma-buf, because it lacks on-demand paging. NCCL and UCX still choose "
            "dma-buf. NCCL then fails, and UCX copies through host memory.")
        .with_evidence("ibv_query_device_ex does not list IBV_ODP_SUPPORT")
        .with_remedies({{Actor::user, "Make NCCL and UCX use the peer-memory module instead",
                         "export NCCL_DMABUF_ENABLE=0 UCX_CUDA_COPY_DMABUF=no"},
                        {Actor::administrator, "Or use an adapter, firmware and kernel that support on-demand paging",
                         "ibv_devinfo -v | grep -A1 general_odp_caps"}})
        .about(Scope::Kind::adapter, nic);
}

Findings check_dma_buf(const Facts& facts) {
    Findings findings;
    for (const auto& pair : facts.pairs) {
        if (auto finding = lacks_paging(facts.snapshot, pair.nic.name)) {
            findings.push_back(
                finding->given(Circumstance::unused, facts.snapshot.job.number("NCCL_DMABUF_ENABLE") == 0));
        }
    }
    return findings;
}

std::vector<Detection> detections(const Snapshot& snapshot) {
    const auto gpus = known_gpus(snapshot);
    std::vector<Detection> found;
    if (ready_ports(snapshot, {}).empty() || std::ranges::none_of(gpus, &Gpu::has_gpudirect)) {
        return found;
    }
    const Pairs pairs = pair_devices(snapshot, as_for_a_job(snapshot, {}));
    for (const auto& row : releases) {
        const bool is_too_distant = row.library == "NCCL" && is_too_distant_for_nccl(snapshot, pairs, row.since);
        Detection next{std::string(row.library), std::string(row.since),
                       is_too_distant ? Detected::none : route_for(snapshot, row)};
        if (!found.empty() && found.back().library == next.library && found.back().route == next.route) {
            found.pop_back();
        }
        found.push_back(std::move(next));
    }
    return found;
}

Findings check_detection(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const auto* client = snapshot.running.client();
    if (detections(snapshot).empty()) {
        return {};
    }
    const bool level_excludes_every_pair = nccl_level(snapshot.job, "NCCL_NET_GDR_LEVEL") &&
                                           is_too_distant_for_nccl(snapshot, facts.pairs, releases[0].since);
    if (nccl_disables_gpudirect(snapshot.job) || level_excludes_every_pair) {
        return {Finding(Id::nccl_cannot_detect, "NCCL_NET_GDR_LEVEL")
                    .with_summary("NCCL_NET_GDR_LEVEL turns GPUDirect off for NCCL.")
                    .with_evidence(snapshot.job.describe("NCCL_NET_GDR_LEVEL"))
                    .with_remedies(
                        {{Actor::user, "Remove the setting once the path is proved", "unset NCCL_NET_GDR_LEVEL"}})
                    .given(Circumstance::intended)};
    }
    // A missing client and an unusable dma-buf each have a finding of their own.
    if (client == nullptr ||
        (advertises_unusable_dma_buf(snapshot) && snapshot.job.number("NCCL_DMABUF_ENABLE") != 0)) {
        return {};
    }
    if (route_for(snapshot, releases[0]) == Detected::none) {
        return {
            cannot_detect(client->name)
                .with_summary("No release of NCCL detects this peer-memory module, so NCCL copies through host memory.")
                .with_remedies(
                    {{Actor::administrator, "Unload it, and let the check load a current one", "sudo peermem-check"}})};
    }
    Findings findings;
    for (const auto& installed : snapshot.job.libraries.nccl_versions) {
        if (route_of_nccl(snapshot, installed) == Detected::none) {
            findings.push_back(cannot_detect("libnccl.so." + installed));
        }
    }
    // Python packages and containers include their own copy of NCCL, whose version is unknown here.
    if (snapshot.job.libraries.nccl_versions.empty() && route_of_nccl(snapshot, "2.22") == Detected::none) {
        findings.push_back(
            cannot_detect("NCCL")
                .with_summary("NCCL before 2.23 and UCX before 1.18 would not detect the loaded peer-memory module.")
                .given(Circumstance::undetermined));
    }
    return findings;
}

}  // namespace peermem
