#include "rules/machine/pcie.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "os/text.hpp"
#include "rules/machine/acs.hpp"
#include "topology/ceiling.hpp"

namespace peermem {
namespace {

std::string ends_of(const Hop& hop) {
    return (hop.port != nullptr ? hop.port->address.text() + " to " : "") + hop.device->address.text();
}

Finding downtrained(const Platform& platform, const Hop& hop) {
    // Both ends show the same on real hardware; where they differ, the one that shows the fault is named.
    const bool only_port = hop.port != nullptr && hop.device->link_now.known() && hop.device->link_now != hop.now;
    Finding finding{
        Id::pcie_link_downtrained,
        Severity::warning,
        (only_port ? hop.port : hop.device)->address.text(),
        "a PCIe link has trained below what both of its ends can do, which caps the rate",
        {fmt::format("{} runs at {}, and can do {}", ends_of(hop), hop.under_load().text(), hop.best.text())},
        {{Actor::administrator, "power the machine off and on; if it stays, reseat the card or its riser"}}};
    if (platform.gb10) {
        finding.fix = {{Actor::administrator, "update the machine's firmware, then power it off and on"}};
    } else if (hop.port == nullptr) {
        finding.severity = Severity::info;
        finding.summary = "this device's link runs below the device's best; the slot, which cannot be seen, may be why";
        finding.fix.clear();
    }
    return finding;
}

Finding slow_slot(const Hop& hop, const Pair& pair) {
    return {Id::pcie_link_downtrained,
            Severity::info,
            hop.device->address.text(),
            "the adapter sits in a slot that is slower than its port",
            {fmt::format("the slot gives {}, about {:.0f} Gb/s; the adapter can do {} and its port {:g} Gb/s",
                         hop.now.text(), hop.payload_gbps(), hop.device->link_capable.text(), pair.nic.port_gbps)},
            {{Actor::administrator, "move it to a faster slot, if there is one"}}};
}

Findings check_links(const Platform& platform, const Pair& pair) {
    auto hops = hops_along(platform, pair.nic.route);
    // A GB10's GPU says Gen1 x1 of a link that carries no data.
    if (pair.gpu.has_gpudirect()) {
        const auto above_gpu = hops_along(platform, pair.to_gpu);
        hops.insert(hops.end(), above_gpu.begin(), above_gpu.end());
    }
    Findings findings;
    for (const auto& hop : hops) {
        const Link link = hop.under_load();
        if (!link.known() || !hop.best.known()) {
            continue;
        }
        if (link.generation < hop.best.generation || link.width < hop.best.width) {
            findings.push_back(downtrained(platform, hop));
        } else if (!platform.gb10 && !pair.nic.route.empty() && hop.device == pair.nic.route.back() &&
                   link != hop.device->link_capable && hop.payload_gbps() < port_payload_gbps(pair.nic)) {
            findings.push_back(slow_slot(hop, pair));
        }
    }
    return findings;
}

// Grace has the GPU on its own fabric, so it shares no switch with the adapter and needs its SMMU.
bool is_on_grace(const Pair& pair) {
    return !pair.to_gpu.empty() && pair.to_gpu[0]->vendor == pci_id::nvidia && pair.to_gpu.size() > 1;
}

Finding distant(const Snapshot& snapshot, const Pair& pair) {
    Finding finding{Id::gpu_nic_distant,
                    Severity::info,
                    pair.gpu.address.text(),
                    "no usable adapter shares a PCIe switch with this GPU, so its traffic crosses the CPU, which "
                    "is slower; NCCL then copies through host memory by default",
                    {fmt::format("the nearest is {}, at the distance {}", pair.nic.name, name_of(pair.distance))},
                    {},
                    {pair.gpu.address.text()}};
    for (const auto& port : snapshot.ports.items) {
        if (port.state == PortState::down && make_pair_of(snapshot, pair.gpu, nic_of(snapshot, port)).shared > 0) {
            finding.evidence[0] += "; " + port.label() + " is nearer, and down";
            finding.fix = {{Actor::administrator, "if the nearer port is meant to be used, bring it up", "rdma link"}};
            break;
        }
    }
    return finding;
}

// The adapter is the one that reads and writes, so its domain decides.
Findings check_iommu(const Platform& platform, const Pair& pair) {
    const PciFunction& adapter = *pair.nic.route.back();
    if (!adapter.iommu_domain.starts_with("DMA") || adapter.ats_enabled || is_on_grace(pair)) {
        return {};
    }
    Finding finding{Id::iommu_translating,
                    Severity::warning,
                    adapter.address.text(),
                    "the IOMMU translates this adapter's addresses, so its traffic to the GPU takes a detour through "
                    "the root complex, or fails",
                    {"its IOMMU group has the type " + adapter.iommu_domain},
                    {{Actor::administrator, "add this boot parameter, and reboot",
                      platform.has_smmu ? "iommu.passthrough=1" : "iommu=pt"}},
                    {pair.nic.name}};
    // Without root, an adapter that uses ATS looks the same.
    if (platform.is_virtual || adapter.acs == AcsState::unreadable) {
        finding.severity = Severity::info;
        finding.fix[0].action = "unless the adapter uses ATS, add this boot parameter, and reboot";
    }
    return {finding};
}

Findings check_bar1(const PciFunction& gpu) {
    constexpr uint64_t small = uint64_t{256} << 20;
    if (gpu.bar1_bytes == 0 || gpu.bar1_bytes > small) {
        return {};
    }
    Finding finding{Id::bar1_too_small,
                    Severity::info,
                    gpu.address.text(),
                    "all the GPU memory that is registered at one time must fit into BAR1, and that is small",
                    {"BAR1 has " + size_text(gpu.bar1_bytes)},
                    {{Actor::user, "register less than that; this shows what is free", "nvidia-smi -q -d MEMORY"}}};
    if (gpu.bar1_largest > gpu.bar1_bytes) {
        finding.severity = Severity::warning;
        finding.evidence[0] += ", and can have " + size_text(gpu.bar1_largest);
        finding.fix = {{Actor::administrator, "enable Above 4G Decoding and Resizable BAR in the firmware"}};
    }
    return {finding};
}

Findings check_unresponsive(const PciTree& pci) {
    Findings findings;
    for (const auto& function : pci.functions()) {
        if (!function.responds &&
            (function.is_gpu() || function.is_adapter() || function.class_code == pci_id::bridge_class)) {
            findings.push_back({Id::hardware_missing,
                                Severity::error,
                                function.address.text(),
                                "this device has fallen off the PCIe bus",
                                {"its configuration space reads as all ones"},
                                {{Actor::administrator,
                                  "look for PCIe and Xid errors, then power the machine off and on", "sudo dmesg"}}});
        }
    }
    return findings;
}

}  // namespace

Findings check_pcie(const Snapshot& snapshot, const Pairs& pairs) {
    Findings findings = check_acs(snapshot, pairs);
    append(findings, check_unresponsive(snapshot.devices.pci));
    for (const auto& pair : pairs) {
        append(findings, check_links(snapshot.platform, pair));
        if (!pair.gpu.has_gpudirect() || pair.distance == Distance::unknown) {
            continue;
        }
        append(findings, check_iommu(snapshot.platform, pair));
        append(findings, check_bar1(*pair.to_gpu.back()));
        // A virtual machine's tree need not be the real one, and while no port is ready that is the news.
        const bool usable = pair.nic.port || snapshot.devices.rdma.empty();
        if (pair.chosen && usable && pair.shared == 0 && !snapshot.platform.is_virtual && !is_on_grace(pair)) {
            findings.push_back(distant(snapshot, pair));
        }
    }
    // Pairs share links and devices.
    std::set<std::pair<Id, std::string>> seen;
    std::erase_if(findings, [&](const Finding& finding) { return !seen.emplace(finding.id, finding.subject).second; });
    return findings;
}

}  // namespace peermem
