#include "explain/lspci/rules.hpp"

#include "rules/machine/hardware.hpp"

namespace peermem {

Findings check_capture(const LspciCapture& capture, const std::string& name, const CheckOptions& options) {
    Findings findings =
        capture.has_topology ? check_topology(capture.machine, options) : check_presence(capture.machine, options);
    const Remedy again{Actor::administrator, "take it whole, as root and outside any container", "sudo lspci -vvv"};
    for (auto& finding : findings) {
        // A paste may show only a part, so what it lacks is no fault of the machine.
        if (finding.id == Id::no_gpu || finding.id == Id::no_rdma_device) {
            finding.severity = Severity::info;
        }
        if (finding.id == Id::acs_unreadable) {
            finding.fix = {again};
        }
    }
    if (!capture.gaps.empty()) {
        findings.push_back({Id::capture_incomplete,
                            Severity::info,
                            name,
                            "this is not the whole output of lspci -vvv",
                            capture.gaps,
                            {again}});
    }
    return findings;
}

}  // namespace peermem
