#include "rules/job/nccl_bugs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/text.hpp"
#include "rules/rule.hpp"

namespace peermem {
namespace {

// The most serious comes first. Each comment names the commit in NVIDIA/nccl that fixes the bug.
constexpr NcclBug nccl_bugs[]{
    // 25368a7f. The weak compare-and-swap that loses proxy operations came with dbc86fd0, in 2.28.9.
    {"2.28.9", "2.29.3", NcclBug::Processor::arm, NcclBug::Symptom::hang, NcclBug::Frequency::common,
     "has a bug that makes jobs hang on Arm, after minutes or days. Builds by gcc before 10 are affected, which "
     "includes NVIDIA's Python packages.",
     "ncclLocalOpAppend"},
    // ea383122. The release notes of 2.18.1 give the workaround.
    {"2.18.1", "2.18.3", NcclBug::Processor::any, NcclBug::Symptom::wrong_data, NcclBug::Frequency::common,
     "has a bug that can corrupt data between nodes. It affects machines with one GPU and one adapter on each PCIe "
     "switch, such as an HGX H100.",
     "", "NCCL_PROTO=^LL128"},
    // dbc86fd0. The free list of proxy operations lacked the memory ordering that Arm needs.
    {"2.12.7", "2.28.9", NcclBug::Processor::arm, NcclBug::Symptom::hang, NcclBug::Frequency::rare,
     "has a bug that can make very large jobs hang on Arm.", "ncclLocalOpAppend"},
    // ae7aed19. The symmetric kernels came with 2.27.3.
    {"2.27.3", "2.28.7", NcclBug::Processor::any, NcclBug::Symptom::wrong_data, NcclBug::Frequency::rare,
     "has a bug that can corrupt small or grouped collectives, in programs that register symmetric memory."},
    // 920dbe5b. The LL128 protocol came with 2.5.6.
    {"2.5.6", "2.8.3", NcclBug::Processor::any, NcclBug::Symptom::hang, NcclBug::Frequency::rare,
     "has a bug that makes very long jobs hang, after 2^31 steps of the LL128 protocol.", "", "NCCL_PROTO=^LL128"},
};

// The release that fixes one bug can have the next one.
std::string_view first_release_without_bugs(std::string_view release, bool is_arm) {
    for (auto bugs = nccl_bugs_of(release, is_arm); !bugs.empty(); bugs = nccl_bugs_of(release, is_arm)) {
        release = bugs.front().fixed_in;
    }
    return release;
}

}  // namespace

bool has_arm_processor(const Snapshot& snapshot) {
    return snapshot.platform.is_arm || snapshot.platform.gb10 ||
           std::ranges::any_of(known_gpus(snapshot), [&](const Gpu& gpu) {
               return is_below_grace(snapshot.devices.pci.route_to(gpu.address));
           });
}

std::vector<NcclBug> nccl_bugs_of(std::string_view release, bool is_arm) {
    const auto numbers = parse_version(release);
    return filtered(nccl_bugs, [&](const NcclBug& bug) {
        return (is_arm || bug.processor == NcclBug::Processor::any) && numbers.size() == 3 &&
               parse_version(bug.first_release) <= numbers && numbers < parse_version(bug.fixed_in);
    });
}

const NcclBug* nccl_bug_in(std::string_view frame) {
    return find_first(nccl_bugs, [&](const NcclBug& bug) { return bug.stops_in(frame); });
}

Finding nccl_bug_finding(const NcclBug& bug, const std::string& release, bool is_arm) {
    std::vector<Remedy> remedies{
        {Actor::user,
         fmt::format("Use NCCL {} or later on every node, also in the job's Python environment or container",
                     first_release_without_bugs(release, is_arm))}};
    if (!bug.workaround.empty()) {
        remedies.push_back({Actor::user, "As a workaround, run jobs with", fmt::format("export {}", bug.workaround)});
    }
    return Finding(Id::nccl_known_bug, "libnccl.so." + release)
        .with_summary(fmt::format("NCCL {} {}", release, bug.effect))
        .with_evidence(
            fmt::format("the bug is in releases from {}, and is fixed in {}", bug.first_release, bug.fixed_in))
        .with_remedies(std::move(remedies));
}

std::optional<Finding> check_nccl_release(const std::string& release, bool is_arm) {
    const auto bugs = nccl_bugs_of(release, is_arm);
    if (bugs.empty()) {
        return std::nullopt;
    }
    return nccl_bug_finding(bugs.front(), release, is_arm)
        .given(Circumstance::undetermined, bugs.front().frequency == NcclBug::Frequency::rare);
}

Findings check_nccl_releases(const Facts& facts) {
    Findings findings;
    for (const auto& release : facts.snapshot.job.libraries.nccl_versions) {
        append(findings, check_nccl_release(release, has_arm_processor(facts.snapshot)));
    }
    return findings;
}

}  // namespace peermem
