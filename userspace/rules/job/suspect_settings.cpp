// Variables that NCCL ignores because they are misspelt, and workarounds that outlive their fault.

#include <fmt/core.h>

#include <algorithm>

#include "machine/host/nccl_variables.hpp"
#include "os/text.hpp"
#include "rules/job/detection.hpp"
#include "rules/rule.hpp"

namespace peermem {
namespace {

// The values at which a setting is a workaround.
enum class Trigger { zero, one, level_local, few_channels };
// The machines on which a setting costs much of the bandwidth.
enum class CostlyOn { no_machine, several_gpus, gpudirect, every_machine };

struct Leftover {
    const char* variable;
    Trigger trigger;
    CostlyOn costly_on;
    const char* effect;
};

constexpr const char* no_peer_access = "stops NCCL from using NVLink and PCIe directly between the GPUs of a node";
constexpr const char* too_few_channels = "leaves NCCL too few channels to fill the links";

// NCCL_IB_DISABLE, NCCL_NET and NCCL_NET_GDR_LEVEL have findings of their own.
constexpr Leftover leftovers[]{
    {"NCCL_P2P_DISABLE", Trigger::one, CostlyOn::several_gpus, no_peer_access},
    {"NCCL_P2P_LEVEL", Trigger::level_local, CostlyOn::several_gpus, no_peer_access},
    {"NCCL_NET_GDR_READ", Trigger::zero, CostlyOn::gpudirect, "makes NCCL copy all that it sends through host memory"},
    {"NCCL_MAX_NCHANNELS", Trigger::few_channels, CostlyOn::every_machine, too_few_channels},
    {"NCCL_MAX_NRINGS", Trigger::few_channels, CostlyOn::every_machine, too_few_channels},
    {"NCCL_MAX_CTAS", Trigger::few_channels, CostlyOn::every_machine, too_few_channels},
    {"NCCL_SHM_DISABLE", Trigger::one, CostlyOn::no_machine,
     "makes NCCL use the network between GPUs of a node that cannot reach each other directly"},
    {"NCCL_NVLS_ENABLE", Trigger::zero, CostlyOn::no_machine, "turns NVLink SHARP off"},
    {"NCCL_MNNVL_ENABLE", Trigger::zero, CostlyOn::no_machine, "turns NVLink between nodes off"},
    {"NCCL_IB_PCI_RELAXED_ORDERING", Trigger::zero, CostlyOn::no_machine,
     "turns PCIe relaxed ordering off, which is slower in virtual machines"},
};

bool is_triggered(const JobSettings& job, const Leftover& leftover) {
    const auto number = job.number(leftover.variable);
    switch (leftover.trigger) {
    case Trigger::zero:
        return number == 0;
    case Trigger::one:
        return number == 1;
    case Trigger::level_local:
        return nccl_level(job, leftover.variable) == NcclLevel::local;
    case Trigger::few_channels:
        return number && contains(std::array<int64_t, 2>{1, 2}, *number);
    }
    return false;
}

bool is_costly(const std::vector<Gpu>& gpus, CostlyOn machines) {
    return machines == CostlyOn::every_machine || (machines == CostlyOn::several_gpus && gpus.size() > 1) ||
           (machines == CostlyOn::gpudirect && std::ranges::any_of(gpus, &Gpu::has_gpudirect));
}

Actor owner_of_setting(const std::string& origin) {
    return origin.starts_with("/etc/") ? Actor::administrator : Actor::user;
}

Finding left_behind(const JobSettings& job, const Leftover& leftover) {
    const std::string& origin = job.variables.at(leftover.variable).origin;
    return Finding(Id::setting_suspect, leftover.variable)
        .with_summary(
            fmt::format("{} {}. It may be a workaround that was left behind.", leftover.variable, leftover.effect))
        .with_evidence(job.describe_number(leftover.variable))
        .with_remedies({{owner_of_setting(origin),
                         fmt::format("Remove {} from {}, unless it is still needed", leftover.variable, origin),
                         origin == "the environment" ? fmt::format("unset {}", leftover.variable) : ""}})
        .about(Scope::Kind::variable, leftover.variable);
}

}  // namespace

Findings check_suspect_settings(const Facts& facts) {
    const JobSettings& job = facts.snapshot.job;
    Findings findings;
    for (const auto& [name, origin] : job.misspelt) {
        if (const auto intended = intended_nccl_variable(name)) {
            findings.push_back(Finding(Id::setting_suspect, name)
                                   .with_summary(fmt::format("NCCL ignores {}, which seems to be a misspelling of {}.",
                                                             name, *intended))
                                   .with_evidence("it is set in " + origin)
                                   .with_remedies({{owner_of_setting(origin),
                                                    fmt::format("Rename {} to {}, or remove it", name, *intended)}})
                                   .about(Scope::Kind::variable, name));
        }
    }
    for (const auto& leftover : leftovers) {
        if (is_triggered(job, leftover)) {
            findings.push_back(
                left_behind(job, leftover)
                    .given(Circumstance::undetermined, !is_costly(known_gpus(facts.snapshot), leftover.costly_on)));
        }
    }
    return findings;
}

}  // namespace peermem
