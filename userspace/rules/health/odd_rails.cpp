#include "rules/health/odd_rails.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "findings/merge.hpp"
#include "os/text.hpp"
#include "rules/machine/hardware.hpp"
#include "topology/ceiling.hpp"

namespace peermem {
namespace {

std::string others_text(const RailComparison& comparison) {
    return count_text(comparison.usual.size(), "comparable rail");
}

Findings check_states(const ComparableRails& group) {
    const auto comparison = group.compare([](const RailPort& rail) { return rail.port->state == PortState::ready; });
    Findings findings;
    for (const auto* rail : comparison.has_majority() ? comparison.selected_odd() : RailPorts()) {
        findings.push_back(unusable_port(*rail->port, rail->details)
                               .with_note("Most comparable rails work, so a job loses this rail's bandwidth, or fails.")
                               .with_evidence("usable: " + others_text(comparison)));
    }
    return findings;
}

Findings check_port_rates(const ComparableRails& group) {
    const double usual =
        usual_rate(mapped(group.ports, [](const RailPort& it) { return it.is_up() ? it.details->gbps : 0; }));
    const auto comparison = group.compare([&](const RailPort& rail) {
        return rail.is_up() && rail.details->gbps > 0 ? std::optional(!is_far_below(rail.details->gbps, usual))
                                                      : std::nullopt;
    });
    Findings findings;
    for (const auto* rail : comparison.selected_odd()) {
        findings.push_back(slower_port(rail->port->label(), rail->details->gbps, usual, others_text(comparison))
                               .about(Scope::Kind::adapter, rail->device->name)
                               .given(Circumstance::unconfirmed, !comparison.has_majority()));
    }
    return findings;
}

// An empty or limited-membership P_Key entry is reported by check_nccl_settings.
Findings check_partitions(const ComparableRails& group) {
    const auto key_of = [](const RailPort& rail) {
        const auto& entry = rail.details->nccl_pkey;
        return rail.is_up() && entry && entry->is_full_member() ? entry->key : uint16_t{0};
    };
    auto keys = mapped(group.ports, key_of);
    std::erase(keys, 0);
    const uint16_t usual = most_common(keys);
    const auto comparison = group.compare(
        [&](const RailPort& rail) { return key_of(rail) != 0 ? std::optional(key_of(rail) == usual) : std::nullopt; });
    Findings findings;
    for (const auto* rail : comparison.has_majority() ? comparison.selected_odd() : RailPorts()) {
        findings.push_back(
            Finding(Id::pkey_wrong, rail->port->label())
                .with_summary(
                    "This port is in a different partition from the other rails, so it cannot reach their peers.")
                .with_brief(fmt::format("P_Key {:#06x}, not {:#06x}", key_of(*rail), usual))
                .with_evidence(fmt::format("the P_Key at NCCL's index is {:#06x}, compared with {:#06x} on {}",
                                           key_of(*rail), usual, others_text(comparison)))
                .about(Scope::Kind::adapter, rail->device->name));
    }
    return findings;
}

// Firmware versions are comparable only between adapters with the same board id.
Findings check_firmware(const ComparableRails& group) {
    std::map<std::string, std::vector<std::string>> by_board;
    for (const auto& rail : group.ports) {
        if (!rail.device->firmware.empty()) {
            by_board[rail.device->board_id].push_back(rail.device->firmware);
        }
    }
    Findings findings;
    for (const auto& [board, versions] : by_board) {
        const std::string usual = most_common(versions);
        const auto count = static_cast<uint64_t>(std::ranges::count(versions, usual));
        for (const auto& rail : group.ports) {
            const RdmaDevice& device = *rail.device;
            if (rail.is_selected && device.board_id == board && !device.firmware.empty() && device.firmware != usual) {
                findings.push_back(
                    other_firmware(device.name, device.firmware, usual, count_text(count, "comparable rail")));
            }
        }
    }
    return merged(findings, Sameness::subject);
}

Finding adapter_missing(const PciTree& pci, const PciRoute& to_gpu, size_t others) {
    const std::string gpu = to_gpu.back()->address.text();
    Finding finding = Finding(Id::hardware_missing, gpu)
                          .with_summary("This GPU has no RDMA adapter on its PCIe switch, although the other GPUs do.")
                          .with_brief("no adapter on this GPU's switch")
                          .with_evidence(fmt::format("{} of the GPUs have one", others))
                          .about(Scope::Kind::pci_function, gpu)
                          .ruling_out_all_causes();
    for (const auto* adapter : pci.matching(&PciFunction::is_adapter)) {
        if (adapter->driver.empty() && pci.route_to(adapter->address).front() == to_gpu.front()) {
            return finding.with_evidence(adapter->address.text() + " is present, but no driver is bound to it");
        }
    }
    // The adapter may have been moved into a pod, or never have been installed.
    return finding.given(Circumstance::unconfirmed);
}

Finding below_expectation(const std::string& subject, double expected_gbps, const std::string& found) {
    return Finding(Id::port_rate_low, subject)
        .with_summary("This rail is slower than --expect requires.")
        .with_brief(fmt::format("{}, not {:g} Gb/s", found, expected_gbps))
        .with_evidence(fmt::format("{}, and {:g} Gb/s is expected", found, expected_gbps));
}

}  // namespace

Finding slower_port(const std::string& label, double gbps, double usual_gbps, const std::string& others) {
    return Finding(Id::port_rate_low, label)
        .with_brief(fmt::format("{:g} Gb/s, not {:g}", gbps, usual_gbps))
        .with_evidence(
            fmt::format("the port runs at {:g} Gb/s, compared with {:g} Gb/s on {}", gbps, usual_gbps, others))
        .ruling_out_all_causes();
}

Finding other_firmware(const std::string& device, const std::string& firmware, const std::string& usual,
                       const std::string& others) {
    return Finding(Id::firmware_differs, device)
        .with_brief(firmware + ", not " + usual)
        .with_evidence(fmt::format("the firmware is {}, compared with {} on {}", firmware, usual, others));
}

Findings check_odd_rails(const Facts& facts) {
    Findings findings;
    for (const auto& group : facts.rails) {
        for (const auto check : {check_states, check_port_rates, check_partitions, check_firmware}) {
            append(findings, check(group));
        }
    }
    return findings;
}

// The adapter moves a dead member's traffic to the others, so the port stays active and every transfer passes.
Findings check_bonds(const Facts& facts) {
    Findings findings;
    for (const auto* rail : selected_rails(facts.rails)) {
        const Bond bond = rail->is_up() ? rail->details->bond.value_or(Bond()) : Bond();
        for (const auto& member : filtered(bond.members, [](const auto& it) { return !it.is_up; })) {
            findings.push_back(
                Finding(Id::port_down, member.interface)
                    .with_summary(bond.balances ? "A member of a bond is down, so its rail has lost bandwidth."
                                                : "A member of a bond is down, so its rail has lost its standby link.")
                    .with_brief("a member of " + rail->device->name)
                    .with_evidence(
                        fmt::format("it is one of the {} members of {}", bond.members.size(), rail->device->name))
                    .with_remedies({{Actor::administrator, "Check its cable and its port on the switch",
                                     "ethtool " + shell_word(member.interface)}})
                    .about(Scope::Kind::isolated)
                    .given(Circumstance::not_fatal, !bond.balances));
        }
    }
    return findings;
}

Findings check_missing_adapters(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const PciTree& pci = snapshot.devices.pci;
    if (snapshot.platform.is_container() || snapshot.platform.is_virtual || facts.rails.empty() ||
        !facts.run.options.nics.empty()) {
        return {};
    }
    std::set<const PciFunction*> above_adapters;
    for (const auto& device : snapshot.devices.rdma) {
        if (const PciRoute route = device.pci ? pci.route_to(*device.pci) : PciRoute(); !route.empty()) {
            above_adapters.insert(route.front());
        }
    }
    const auto gpus = known_gpus(snapshot);
    const auto has_adapter = [&](const Gpu& gpu) {
        const PciRoute route = pci.route_to(gpu.address);
        return route.empty() || above_adapters.contains(route.front());
    };
    const auto served = static_cast<size_t>(std::ranges::count_if(gpus, has_adapter));
    Findings findings;
    for (const auto& gpu : gpus) {
        if (4 * served >= 3 * gpus.size() && !has_adapter(gpu) && facts.run.options.selects(gpu)) {
            findings.push_back(adapter_missing(pci, pci.route_to(gpu.address), served));
        }
    }
    return findings;
}

Findings check_expected_rate(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const double expected = facts.run.options.expected_gbps;
    if (expected == 0 || has_only_unsupported_adapters(snapshot)) {
        return {};
    }
    Findings findings;
    std::set<std::string> judged;
    for (const auto* rail : selected_rails(facts.rails)) {
        const double gbps = rail->details->gbps;
        if (rail->is_up() && judged.insert(rail->port->label()).second && gbps < expected) {
            findings.push_back(
                below_expectation(rail->port->label(), expected,
                                  gbps > 0 ? fmt::format("the link runs at {:g} Gb/s", gbps) : "its rate is unknown")
                    .about(Scope::Kind::adapter, rail->device->name)
                    .ruling_out_all_causes());
        }
    }
    // Each half of a GB10's port has a PCIe link of half the port's rate.
    for (const auto& pair : snapshot.platform.gb10 ? Pairs() : facts.pairs) {
        const Ceiling ceiling = ceiling_of(snapshot.platform, pair);
        if (judged.contains(pair.nic.label()) && ceiling.narrowest != nullptr && is_far_below(ceiling.gbps, expected)) {
            findings.push_back(
                below_expectation(pair.nic.label(), expected, fmt::format("PCIe carries {:.0f} Gb/s", ceiling.gbps))
                    .with_evidence("the limit is " + ceiling.limited_by)
                    .with_remedies({{Actor::administrator, "Inspect the PCIe path", "sudo peermem-check topo"}})
                    .about(Scope::Kind::pci_function, ceiling.narrowest->address.text()));
        }
    }
    if (judged.empty()) {
        findings.push_back(below_expectation("nics", expected, "no rail is active").ruling_out_all_causes());
    }
    return merged(findings, Sameness::subject);
}

}  // namespace peermem
