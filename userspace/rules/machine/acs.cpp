#include "rules/machine/acs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "findings/merge.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// Why ACS is meant to be on.
enum class AcsPurpose { none, virtual_machine, data_direct, ats, vfio };

std::optional<Pair> data_direct_pair(const Snapshot& snapshot, const Gpu& gpu) {
    const PciTree& pci = snapshot.devices.pci;
    for (const auto* function : pci.matching(&PciFunction::is_data_direct)) {
        Pair pair = make_pair_of(snapshot, gpu, {function->address.text(), {}, pci.route_to(function->address)});
        if (pair.shared > 0) {
            return pair;
        }
    }
    return std::nullopt;
}

struct SwitchPath {
    const Pair* pair;
    AcsPurpose purpose;
};

std::vector<SwitchPath> paths_through_switches(const Snapshot& snapshot, const Pairs& pairs) {
    const bool has_vfio = !snapshot.devices.pci.matching(&PciFunction::is_given_to_vfio).empty();
    const bool has_data_direct = !snapshot.devices.pci.matching(&PciFunction::is_data_direct).empty();
    std::vector<SwitchPath> paths;
    for (const auto& pair : pairs) {
        if (!pair.gpu.has_gpudirect() || pair.shared == 0) {
            continue;
        }
        AcsPurpose purpose = has_vfio ? AcsPurpose::vfio : AcsPurpose::none;
        if (snapshot.platform.is_virtual) {
            purpose = AcsPurpose::virtual_machine;
        } else if (has_data_direct && data_direct_pair(snapshot, pair.gpu)) {
            purpose = AcsPurpose::data_direct;
        } else if (pair.to_nic.back()->ats_enabled) {
            purpose = AcsPurpose::ats;
        }
        paths.push_back({&pair, purpose});
    }
    return paths;
}

// With ATS the adapter's requests carry translated addresses, which its own ports may let through.
bool blocks_path(const SwitchPath& path, const PciFunction& bridge) {
    const PciRoute& to_nic = path.pair->to_nic;
    const bool uses_ats = to_nic.back()->ats_enabled;
    if (path.purpose == AcsPurpose::data_direct || (path.purpose == AcsPurpose::virtual_machine && uses_ats)) {
        return false;
    }
    if (path.purpose != AcsPurpose::ats) {
        return bridge.redirects();
    }
    const bool passes = (bridge.acs_control & acs::blocks_translated) == 0 &&
                        (!bridge.redirects() || (bridge.acs_control & acs::direct_translated) != 0);
    return !passes && contains(to_nic, &bridge);
}

std::string acs_boot_parameter(const std::vector<PciAddress>& bridges) {
    return "pci=disable_acs_redir=" + join(mapped(bridges, &PciAddress::text), ";");
}

// As in "ReqRedir+ CmpltRedir+".
std::string acs_bits_text(uint16_t control) {
    std::vector<std::string> set;
    for (size_t bit = 0; bit < acs::bit_names.size(); ++bit) {
        if (((control >> bit) & 1) != 0) {
            set.push_back(std::string(acs::bit_names[bit]) + "+");
        }
    }
    return set.empty() ? "all off" : join(set, " ");
}

std::string register_text(const PciFunction& bridge) {
    return fmt::format("ACSCtl 0x{:04x} ({})", bridge.acs_control, acs_bits_text(bridge.acs_control));
}

Finding redirect(const PciFunction& bridge, AcsPurpose purpose, const std::vector<PciAddress>& clearable) {
    Finding finding(Id::acs_redirect, bridge.address.text());
    switch (purpose) {
    case AcsPurpose::virtual_machine:
        return finding
            .with_summary(
                "ACS is enabled, as it must be in a virtual machine. Traffic between the GPU and its adapter "
                "takes the direct path only with ATS.")
            .with_remedies({{Actor::administrator, "On the host, keep ACS enabled, and enable ATS on the adapter"}})
            .given(Circumstance::intended);
    case AcsPurpose::ats:
        finding.with_summary("ACS redirects the adapter's translated (ATS) requests, so GPUDirect is slow or hangs.")
            .with_remedies({remedy::boot_with("pci=config_acs=1xxxx0x@" + bridge.address.text(),
                                              "Keep ACS enabled. On Linux 6.11 or later, add")});
        break;
    case AcsPurpose::vfio:
        finding
            .with_remedies(
                {{Actor::administrator, "Keep ACS enabled, because VFIO relies on it, and enable ATS on the adapter"}})
            .given(Circumstance::not_fatal);
        break;
    default:
        finding.remedies.push_back(remedy::boot_with(acs_boot_parameter(clearable), "To make that permanent, add"));
    }
    finding.remedies.push_back(remedy::disable_gpudirect_meanwhile());
    return finding;
}

Scopes scopes_of(const Pair& pair) {
    return {{Scope::Kind::pci_function, pair.gpu.address.text()}, {Scope::Kind::adapter, pair.nic.name}};
}

Finding unreadable(const PciFunction& bridge) {
    return {Id::acs_unreadable, bridge.address.text()};
}

// True if GPUDirect was tested for a GPU behind this bridge, and every transfer of those GPUs passed.
bool transfers_passed(const Run& run, const Finding& redirection) {
    bool was_tried = false;
    for (const auto& spec : run.plan.proofs) {
        if (spec.local.gpu && redirection.is_about({Scope::Kind::pci_function, spec.local.gpu->text()})) {
            if (!run.is_proved(spec) && !run.has_alternative_path(spec)) {
                return false;
            }
            was_tried = was_tried || is_gpudirect(spec.path);
        }
    }
    return was_tried;
}

// Data Direct needs different ACS bits on each of three ports, so disabling ACS on all of them breaks it.
Findings check_data_direct(const Pair& pair) {
    constexpr uint16_t relevant_bits = 0x1d;
    const std::array<std::pair<const PciFunction*, uint16_t>, 3> wanted{
        {{pair.to_nic[pair.shared], 0x19}, {pair.to_gpu[pair.shared], 0x15}, {pair.to_gpu[0], 0x1c}}};
    Findings findings;
    for (const auto& [bridge, control] : wanted) {
        if (bridge->acs == AcsState::unreadable) {
            findings.push_back(unreadable(*bridge));
        } else if (bridge->acs == AcsState::present && (bridge->acs_control & relevant_bits) != control) {
            findings.push_back(
                Finding(Id::acs_redirect, bridge->address.text())
                    .with_summary("This port lacks the ACS setting that Data Direct needs. Without it the GPU driver "
                                  "refuses the direct path.")
                    .with_evidence(
                        fmt::format("{}; Data Direct needs {}", register_text(*bridge), acs_bits_text(control)))
                    .with_remedies(
                        {{Actor::administrator,
                          "Keep ACS enabled, configure it with the tool from rdma-core 61 or later, and reboot",
                          "sudo rdma_topo write-grub-acs"}})
                    .about(scopes_of(pair))
                    .given(Circumstance::not_fatal));
        }
    }
    return findings;
}

std::map<PciAddress, Finding> findings_by_bridge(const Snapshot& snapshot, const Pairs& pairs) {
    const auto clearable = bridges_to_clear(snapshot, pairs);
    std::map<PciAddress, Finding> by_bridge;
    for (const auto& path : paths_through_switches(snapshot, pairs)) {
        for (const auto* bridge : path.pair->bridges_between()) {
            if (bridge->acs == AcsState::unreadable && path.purpose != AcsPurpose::virtual_machine) {
                by_bridge.emplace(bridge->address, unreadable(*bridge));
            } else if (blocks_path(path, *bridge)) {
                // Never advise disabling ACS on a bridge where another pair needs it.
                const bool kept =
                    path.purpose == AcsPurpose::none && !std::ranges::binary_search(clearable, bridge->address);
                Finding first = redirect(*bridge, kept ? AcsPurpose::ats : path.purpose, clearable);
                first.about(Scopes()).with_evidence(fmt::format("{} on the path from {} to {}", register_text(*bridge),
                                                                path.pair->gpu.address.text(), path.pair->nic.name));
                auto& scopes = by_bridge.emplace(bridge->address, std::move(first)).first->second.scopes;
                std::ranges::move(scopes_of(*path.pair), std::back_inserter(scopes));
            }
        }
    }
    return by_bridge;
}

}  // namespace

std::vector<PciAddress> bridges_to_clear(const Snapshot& snapshot, const Pairs& pairs) {
    std::set<PciAddress> clearable;
    std::set<PciAddress> needed;
    for (const auto& [pair, purpose] : paths_through_switches(snapshot, pairs)) {
        for (const auto* bridge : pair->bridges_between()) {
            if (bridge->redirects()) {
                (purpose == AcsPurpose::none ? clearable : needed).insert(bridge->address);
            }
        }
    }
    return filtered(clearable, [&](const PciAddress& address) { return !needed.contains(address); });
}

Findings check_acs(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    Findings findings;
    for (auto& [address, finding] : findings_by_bridge(snapshot, facts.pairs)) {
        if (finding.is_error() && transfers_passed(facts.run, finding)) {
            finding.with_note("The transfer passed, so here it only reduces bandwidth.").given(Circumstance::not_fatal);
        }
        findings.push_back(std::move(finding));
    }
    for (const auto& pair : filtered(facts.pairs, &Pair::chosen)) {
        if (const auto direct = data_direct_pair(snapshot, pair.gpu); direct && !snapshot.platform.is_virtual) {
            append(findings, check_data_direct(*direct));
        }
    }
    return merged(findings, Sameness::subject);
}

}  // namespace peermem
