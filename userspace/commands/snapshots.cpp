#include <set>

#include "cluster/comparison.hpp"
#include "commands/commands.hpp"
#include "machine/redaction.hpp"
#include "machine/snapshot_file.hpp"
#include "rules/table.hpp"

namespace peermem {
namespace {

// Names each node after its file, as in node3 for fleet/node3.json. If two names collide, the whole paths are used.
std::vector<std::string> node_names(const std::vector<std::string>& files, bool redact) {
    std::vector<std::string> names;
    std::set<std::string> seen;
    for (const auto& file : files) {
        if (!seen.insert(file).second) {
            throw Error(ExitCode::usage, "--from names " + file + " twice", "give each snapshot once");
        }
        names.push_back(redact ? "snapshot" + std::to_string(names.size() + 1) : fs::path(file).stem().string());
    }
    return std::set(names.begin(), names.end()).size() == names.size() ? names : files;
}

}  // namespace

CommandResult fleet_command(const std::vector<std::string>& snapshots, CheckOptions options, bool redact,
                            const Deadline& deadline) {
    const auto names = node_names(snapshots, redact);
    const Policy policy = std::exchange(options.policy, {});
    const Run run(RunKind::offline, std::move(options));
    Fleet fleet;
    Examination examination;
    // Read one snapshot at a time, because each is far larger than the summary that is kept.
    for (size_t i = 0; i < snapshots.size(); ++i) {
        if (deadline.expired()) {
            throw out_of_time("before " + snapshots[i] + " was read");
        }
        const Snapshot snapshot = observe({.file = snapshots[i], .root = std::nullopt}, deadline);
        fleet.members.push_back(describe_node(names[i], snapshot, run.options));
        Diagnosis own = diagnose(snapshot, run);
        fleet.members.back().findings = std::move(own.findings);
        examination.items.push_back(Examined::checked(Examined::Kind::node, names[i]));
        examination.add(names[i], std::move(own.examination.items));
        fleet.host_names.push_back(snapshot.platform.host_name);
    }
    check_selection(fleet.members);
    Findings findings = check_members(fleet.members);
    append(findings, check_missing_devices(fleet.members));
    return {diagnose_findings(std::move(findings), policy, std::move(examination)), std::move(fleet)};
}

std::string snapshot_command(const Source& source, bool redact, const Deadline& deadline) {
    const Snapshot snapshot = observe(source, deadline);
    return snapshot_text(redact ? redacted(snapshot) : snapshot);
}

}  // namespace peermem
