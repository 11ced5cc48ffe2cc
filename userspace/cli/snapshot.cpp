#include "cli/commands.hpp"
#include "machine/redaction.hpp"
#include "machine/snapshot_file.hpp"

namespace peermem {

std::string snapshot_command(const Source& source, bool redact, const Deadline& deadline) {
    const Snapshot snapshot = observe(source, deadline);
    return snapshot_text(redact ? redacted(snapshot) : snapshot);
}

Report redacted(Report report) {
    auto* check = std::get_if<CheckDetails>(&report.details);
    if (check == nullptr) {
        return report;
    }
    // Findings quote addresses, so the machine is judged again without them.
    const std::vector<RdmaDevice> before = check->snapshot.devices.rdma;
    check->snapshot = redacted(std::move(check->snapshot));
    const auto rename = [&](std::string& nic) {
        const auto found =
            std::find_if(before.begin(), before.end(), [&](const auto& device) { return device.name == nic; });
        nic = found == before.end() ? nic
                                    : check->snapshot.devices.rdma[static_cast<size_t>(found - before.begin())].name;
    };
    Run& run = check->run;
    std::for_each(run.options.nics.begin(), run.options.nics.end(), rename);
    for (auto* jobs : {&run.plan.controls, &run.plan.proofs}) {
        for (auto& job : *jobs) {
            rename(job.nic);
        }
    }
    for (auto& result : run.transfers) {
        rename(result.job.nic);
    }
    const Judgement again = judge_check(check->snapshot, run);
    report.judgement.findings = again.findings;
    report.judgement.ignored = again.ignored;
    return report;
}

}  // namespace peermem
