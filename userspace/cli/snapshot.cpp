#include "cli/commands.hpp"
#include "machine/redaction.hpp"
#include "machine/snapshot_file.hpp"

namespace peermem {
namespace {

// Some devices are named after their hardware address, and so get other names.
void redact(Snapshot& snapshot, CheckOptions& options, std::vector<PortCounters>& counters, Run& run,
            Place* (*place_of)(Job&)) {
    const std::vector<RdmaDevice> before = snapshot.devices.rdma;
    snapshot = redacted(std::move(snapshot));
    const auto rename = [&](std::string& nic) {
        const auto found =
            std::find_if(before.begin(), before.end(), [&](const auto& device) { return device.name == nic; });
        nic = found == before.end() ? nic : snapshot.devices.rdma[static_cast<size_t>(found - before.begin())].name;
    };
    std::for_each(options.nics.begin(), options.nics.end(), rename);
    for (auto* jobs : {&run.plan.controls, &run.plan.proofs}) {
        for (auto& job : *jobs) {
            rename(place_of(job)->nic);
        }
    }
    for (auto& result : run.transfers) {
        rename(place_of(result.job)->nic);
    }
    for (auto& port : counters) {
        rename(port.port.nic);
    }
    for (size_t i = 0; &options == &run.options && i < run.plan.unmatched.size(); ++i) {
        rename(run.plan.unmatched[i].nic);
    }
}

}  // namespace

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
    Run& run = check->run;
    redact(check->snapshot, run.options, run.counters, run, [](Job& job) { return &job.near; });
    if (run.far) {
        FarMachine& far = *run.far;
        far.host = "peer";
        // It is in the words of ssh.
        far.trouble = far.trouble.empty() ? "" : "(redacted)";
        if (far.snapshot) {
            redact(*far.snapshot, far.options, far.counters, run, [](Job& job) { return &job.far.value(); });
        }
    }
    const Judgement again = judge_check(check->snapshot, run);
    report.judgement.findings = again.findings;
    report.judgement.ignored = again.ignored;
    return report;
}

}  // namespace peermem
