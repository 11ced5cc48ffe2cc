#include "commands/commands.hpp"
#include "explain/explain.hpp"
#include "input/walker.hpp"
#include "machine/snapshot_file.hpp"
#include "rules/table.hpp"

namespace peermem {
namespace {

CommandResult topology_of_listing(const std::string& name, std::string_view text, const CheckOptions& options,
                                  bool redact) {
    if (!options.nics.empty() || options.expected_nics > 0) {
        throw Error(ExitCode::usage, "the output of lspci shows no RDMA devices to name or count", "give a snapshot");
    }
    Explainer explainer(options, redact);
    try {
        explainer.add_text(name, text);
    } catch (const Malformed& error) {
        throw Error(ExitCode::usage, name + " cannot be used: " + error.what(),
                    "give the unedited output of: sudo lspci -vvv");
    }
    auto [diagnosis, machines] = explainer.explain();
    if (machines.empty()) {
        return {std::move(diagnosis), ExplainedInput{{}, options}};
    }
    return {std::move(diagnosis), Topology{std::move(machines), options}};
}

}  // namespace

CommandResult topo_command(const Source& source, const CheckOptions& options, bool redact, const Deadline& deadline) {
    const std::string text = source.file ? read_text_file(*source.file, max_snapshot_bytes, deadline) : "";
    if (source.file && !is_snapshot(text)) {
        return topology_of_listing(*source.file, text, options, redact);
    }
    Snapshot snapshot = source.file ? snapshot_in(*source.file, text) : observe(source, deadline);
    check_selection(snapshot, options);
    Diagnosis diagnosis = diagnose_operation("topo", apply_topology_rules(snapshot, options), options.policy);
    return {std::move(diagnosis), Topology{{{"", std::move(snapshot)}}, options}};
}

}  // namespace peermem
