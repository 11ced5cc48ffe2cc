#include "explain/lspci/rules.hpp"

#include "rules/machine/hardware.hpp"
#include "rules/table.hpp"

namespace peermem {

Findings check_capture(const LspciCapture& capture, const std::string& name, const CheckOptions& options) {
    Run run;
    run.options = options;
    Findings findings = capture.has_topology ? apply_topology_rules(capture.machine, options)
                                             : check_presence({.snapshot = capture.machine, .run = run, .pairs = {}});
    const Finding incomplete = Finding(Id::capture_incomplete, name).with_evidence(capture.gaps);
    for (auto& finding : findings) {
        // A paste may show only a part, so what it lacks is no fault of the machine.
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
