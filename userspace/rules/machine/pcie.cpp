#include <fmt/core.h>

#include <algorithm>

#include "findings/merge.hpp"
#include "os/text.hpp"
#include "rules/job/detection.hpp"
#include "rules/rule.hpp"
#include "topology/ceiling.hpp"

namespace peermem {
namespace {

std::string ends_of(const Hop& hop) {
    return (hop.port != nullptr ? hop.port->address.text() + " to " : "") + hop.device->address.text();
}

Finding downtrained(const Platform& platform, const Hop& hop) {
    // On real hardware both ends report the same link state. If they differ, name the end that shows the fault.
    const bool only_port = hop.port != nullptr && hop.device->link_now.known() && hop.device->link_now != hop.now;
    Finding finding(Id::pcie_link_downtrained, (only_port ? hop.port : hop.device)->address.text());
    finding.with_evidence(
        fmt::format("{} runs at {}, but supports {}", ends_of(hop), hop.under_load().text(), hop.best.text()));
    if (platform.gb10) {
        finding.with_remedies({{Actor::administrator, "Update the machine's firmware, then power-cycle it"}});
    } else if (hop.port == nullptr) {
        finding
            .with_summary(
                "This device's PCIe link runs below its maximum. The slot may be the reason, but is not "
                "visible from here.")
            .with_remedies({})
            .given(Circumstance::undetermined);
    }
    return finding;
}

Finding slow_slot(const Hop& hop, const Pair& pair) {
    return Finding(Id::pcie_link_downtrained, hop.device->address.text())
        .with_summary("The adapter is in a PCIe slot that is slower than its network port.")
        .with_evidence(
            fmt::format("the slot runs at {}, about {:.0f} Gb/s; the adapter supports {}, and its port {:g} Gb/s",
                        hop.now.text(), hop.payload_gbps(), hop.device->link_capable.text(), pair.nic.port_gbps))
        .with_remedies({{Actor::administrator, "Move it to a faster slot, if there is one"}})
        .given(Circumstance::intended);
}

// For each rail, the highest ceiling among the rails of its kind. More slow rails then never look better than one.
std::map<std::string, double> best_ceilings(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    std::map<std::string, double> of_kind;
    for (const auto& pair : pair_devices(snapshot, {})) {
        // If the port's rate is unknown, a narrow PCIe link may not be the bottleneck.
        if (const auto* rail = pair.nic.port_gbps > 0 ? facts.rails.find(pair.nic.port.value()) : nullptr) {
            of_kind[rail->kind()] = std::max(of_kind[rail->kind()], ceiling_of(snapshot.platform, pair).gbps);
        }
    }
    std::map<std::string, double> of_port;
    for (const auto& rail : facts.rails.ports) {
        of_port[rail.port->label()] = of_kind[rail.kind()];
    }
    return of_port;
}

void compare_with_best_rail(Finding& finding, const Hop& hop, double usual_gbps) {
    if (is_far_below(hop.payload_gbps(), usual_gbps)) {
        finding.with_note("This rail is therefore much slower than the others.")
            .with_brief(
                fmt::format("{}, {:.0f} of {:.0f} Gb/s", hop.under_load().text(), hop.payload_gbps(), usual_gbps))
            .with_evidence(fmt::format("the link carries {:.0f} Gb/s, and comparable rails {:.0f} Gb/s",
                                       hop.payload_gbps(), usual_gbps))
            .given(Circumstance::odd_one_out)
            // A slower slot does not get better by a repair, so it drains the node only if it halves the rate.
            .given(Circumstance::not_fatal,
                   finding.is_given(Circumstance::intended) && 2 * hop.payload_gbps() >= usual_gbps);
    }
}

Findings check_links(const Platform& platform, const Pair& pair, double usual_gbps) {
    const auto crossed = hops_between(platform, pair);
    auto hops = hops_along(platform, pair.nic.route);
    // A GB10's GPU reports Gen1 x1 for a link that carries no data.
    if (pair.gpu.has_gpudirect()) {
        hops = concatenated({hops, hops_along(platform, pair.to_gpu)});
    }
    if (pair.uses_data_direct()) {
        hops = concatenated({hops, hops_along(platform, pair.to_nic, pair.shared)});
    }
    Findings findings;
    for (const auto& hop : hops) {
        const Link link = hop.under_load();
        if (!link.known() || !hop.best.known()) {
            continue;
        }
        if (link.generation < hop.best.generation || link.width < hop.best.width) {
            findings.push_back(downtrained(platform, hop));
        } else if (!platform.gb10 && !pair.nic.route.empty() && hop.device == pair.to_nic.back() &&
                   link != hop.device->link_capable && hop.payload_gbps() < port_payload_gbps(pair.nic)) {
            findings.push_back(slow_slot(hop, pair));
        } else {
            continue;
        }
        if (std::ranges::count(crossed, hop.device, &Hop::device) > 0) {
            compare_with_best_rail(findings.back(), hop, usual_gbps);
        }
    }
    return findings;
}

Finding distant(const Snapshot& snapshot, const Pair& pair) {
    Finding finding(Id::gpu_nic_distant, pair.gpu.address.text());
    finding.with_evidence(fmt::format("the nearest is {}, at distance {}", pair.nic.name, name_of(pair.distance)));
    const auto* nearer = find_first(snapshot.ports.items, [&](const Port& port) {
        return port.state == PortState::down && make_pair_of(snapshot, pair.gpu, nic_of(snapshot, port)).shared > 0;
    });
    if (nearer != nullptr) {
        finding.with_evidence(nearer->label() + " is nearer, but down")
            .with_remedies(
                {{Actor::administrator, "If the nearer port is meant to be used, bring it up", "rdma link"}});
    }
    return finding;
}

// A virtual machine's tree need not be the real one, but NCCL believes it unless a topology file corrects it.
std::optional<Finding> distant_in_virtual_machine(const Snapshot& snapshot, const Pair& pair) {
    const JobSettings& job = snapshot.job;
    const auto needed = pair.distance == Distance::system ? NcclLevel::system : NcclLevel::one_cpu;
    // A listing of lspci does not show whether there is a topology file.
    if (!contains(job.looked_for, "NCCL_TOPO_FILE") || nccl_level(job, "NCCL_NET_GDR_LEVEL") >= needed) {
        return std::nullopt;
    }
    Finding finding = distant(snapshot, pair);
    if (job.topology || !finding.remedies.empty()) {
        return finding;
    }
    return finding
        .with_summary(
            "This virtual machine shows no PCIe switch between the GPU and an adapter, and has no topology "
            "file. NCCL therefore copies through host memory.")
        .with_remedies({{Actor::user, "Set NCCL_TOPO_FILE to the file that is supplied for this type of machine"},
                        {Actor::user, "If there is none, allow GPUDirect at this distance, and compare the rates",
                         fmt::format("export NCCL_NET_GDR_LEVEL={}", needed == NcclLevel::system ? "SYS" : "PHB")}});
}

// The adapter performs the DMA, so only its IOMMU domain matters.
Findings check_iommu(const Platform& platform, const Pair& pair) {
    const PciFunction& adapter = *pair.nic.route.back();
    if (!adapter.iommu_domain.starts_with("DMA") || adapter.ats_enabled || is_below_grace(pair.to_gpu)) {
        return {};
    }
    Finding finding = Finding(Id::iommu_translating, adapter.address.text())
                          .with_evidence("its IOMMU group has the type " + adapter.iommu_domain)
                          .with_remedies({remedy::boot_with_iommu_passthrough()})
                          .about(Scope::Kind::adapter, pair.nic.name);
    // Without root, an adapter that uses ATS looks the same.
    if (platform.is_virtual || adapter.acs == AcsState::unreadable) {
        finding.with_note("That does not apply if the adapter uses ATS, which cannot be seen from here.")
            .given(Circumstance::undetermined);
    }
    return {finding};
}

Findings check_bar1(const PciFunction& gpu) {
    constexpr uint64_t small = uint64_t{256} << 20;
    if (gpu.bar1_bytes == 0 || gpu.bar1_bytes > small) {
        return {};
    }
    Finding finding = Finding(Id::bar1_too_small, gpu.address.text())
                          .with_summary(
                              "The GPU's BAR1 window is small. All GPU memory that is registered at one time "
                              "must fit into it.")
                          .about(Scope::Kind::pci_function, gpu.address.text());
    const std::string size = "BAR1 is " + size_text(gpu.bar1_bytes);
    if (gpu.bar1_largest > gpu.bar1_bytes) {
        return {finding.with_evidence(size + ", and could be " + size_text(gpu.bar1_largest))
                    .with_remedies({remedy::enable_resizable_bar()})
                    .given(Circumstance::not_fatal)};
    }
    return {finding.with_evidence(size).with_remedies({finding.remedies.front()}).given(Circumstance::intended)};
}

}  // namespace

Findings check_unresponsive(const Facts& facts) {
    Findings findings;
    for (const auto& function : facts.snapshot.devices.pci.functions()) {
        if (!function.responds &&
            (function.is_gpu() || function.is_adapter() || function.class_code == pci_id::bridge_class)) {
            findings.push_back(Finding(Id::hardware_missing, function.address.text())
                                   .with_evidence("its configuration space reads as all ones")
                                   .about(Scope::Kind::pci_function, function.address.text())
                                   .ruling_out_all_causes());
        }
    }
    return findings;
}

Findings check_pcie_paths(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    Findings findings;
    auto best = best_ceilings(facts);
    for (const auto& pair : facts.pairs) {
        const bool is_main = is_main_gpu(snapshot.devices.pci, pair.gpu.address);
        append(findings, check_links(snapshot.platform, pair, is_main ? best[pair.nic.label()] : 0));
        if (!pair.gpu.has_gpudirect() || pair.distance == Distance::unknown) {
            continue;
        }
        append(findings, check_iommu(snapshot.platform, pair));
        append(findings, check_bar1(*pair.to_gpu.back()));
        // If no port is ready, that is reported instead.
        const bool usable = pair.nic.port || snapshot.devices.rdma.empty();
        if (pair.chosen && usable && pair.distance > Distance::switches && !is_below_grace(pair.to_gpu)) {
            append(findings,
                   snapshot.platform.is_virtual ? distant_in_virtual_machine(snapshot, pair) : distant(snapshot, pair));
        }
    }
    // If several pairs share a link, keep the most severe finding.
    return merged(findings, Sameness::subject);
}

}  // namespace peermem
