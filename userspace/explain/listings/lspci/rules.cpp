#include <fmt/core.h>

#include "explain/listings/listings.hpp"
#include "rules/machine/hardware.hpp"
#include "rules/table.hpp"

namespace peermem {
namespace {

// Without the bridges, a link can only be compared with what its device supports. An idle GPU lowers its speed.
Findings check_links(const LspciCapture& capture) {
    Findings findings;
    for (const auto& function : capture.machine.devices.pci.functions()) {
        const Link now = function.link_now;
        const Link best = function.link_capable;
        const bool is_narrow = now.width < best.width && !(function.is_gpu() && capture.machine.platform.gb10);
        if ((function.is_gpu() || function.is_adapter()) && now.known() && best.known() &&
            (is_narrow || (function.is_adapter() && now.generation < best.generation))) {
            findings.push_back(
                slower_link(function.address.text())
                    .with_evidence(fmt::format("it runs at {}, and supports {}", now.text(), best.text())));
        }
    }
    return findings;
}

}  // namespace

Remedy analyse_whole_tree() {
    return {Actor::administrator, "Analyse the whole PCI tree to see whether it matters",
            "sudo lspci -vvv | peermem-check explain -"};
}

Finding slower_link(const std::string& subject) {
    return Finding(Id::pcie_link_downtrained, subject)
        .with_summary("A PCIe link is narrower or slower than its device supports.")
        .with_remedies({analyse_whole_tree()});
}

Findings check_capture(const LspciCapture& capture, const std::string& name, const CheckOptions& options) {
    const Run run(RunKind::offline, options);
    Findings findings = capture.has_topology ? apply_topology_rules(capture.machine, options)
                                             : check_presence({.snapshot = capture.machine, .run = run, .pairs = {}});
    append(findings, capture.has_topology ? Findings() : check_links(capture));
    const Finding incomplete = Finding(Id::capture_incomplete, name).with_evidence(capture.gaps);
    for (auto& finding : findings) {
        // The listing may be partial, so a missing device is not evidence of a fault.
        finding.given(Circumstance::undetermined, finding.id == Id::no_gpu || finding.id == Id::no_rdma_device);
        if (finding.id == Id::acs_unreadable) {
            finding.with_remedies(incomplete.remedies);
        }
    }
    if (!capture.gaps.empty()) {
        findings.push_back(incomplete);
    }
    return findings;
}

}  // namespace peermem
