#include "commands/commands.hpp"
#include "explain/explain.hpp"
#include "input/walker.hpp"
#include "machine/snapshot_file.hpp"
#include "rules/table.hpp"

namespace peermem {
namespace {

Explanation explain_listing(const std::string& name, std::string_view text, const CheckOptions& options, bool redact) {
    Explainer explainer(options, redact);
    try {
        explainer.add_text(name, text);
    } catch (const Malformed& error) {
        throw Error(ExitCode::usage, name + " cannot be used: " + error.what(),
                    "give the unedited output of: sudo lspci -vvv");
    }
    return explainer.explain();
}

}  // namespace

CommandResult topo_command(const Source& source, const CheckOptions& options, bool redact, const Deadline& deadline) {
    Snapshot snapshot;
    if (source.file) {
        const std::string text = read_text_file(*source.file, max_snapshot_bytes, deadline);
        if (!is_snapshot(text)) {
            if (!options.nics.empty() || options.expected_nics > 0) {
                throw Error(ExitCode::usage, "the output of lspci shows no RDMA devices to name or count",
                            "give a snapshot");
            }
            auto [diagnosis, machines] = explain_listing(*source.file, text, options, redact);
            if (machines.empty()) {
                return {std::move(diagnosis), ExplainedInput{{}, options}};
            }
            return {std::move(diagnosis), Topology{std::move(machines), options}};
        }
        snapshot = snapshot_in(*source.file, text);
    } else {
        snapshot = observe(source, deadline);
    }
    check_selection(snapshot, options);
    Diagnosis diagnosis = diagnose_findings(apply_topology_rules(snapshot, options), options.policy);
    return {std::move(diagnosis), Topology{{{"", std::move(snapshot)}}, options}};
}

}  // namespace peermem
