#include "check/commands.hpp"
#include "explain/explain.hpp"
#include "explain/lspci/lines.hpp"
#include "machine/snapshot_file.hpp"
#include "os/input.hpp"

namespace peermem {

Report topo_command(const Source& source, const CheckOptions& options, bool redact, const Deadline& deadline) {
    Snapshot snapshot;
    if (source.file) {
        const std::string text = read_pasted(*source.file, max_snapshot_bytes, deadline);
        if (!is_snapshot(text)) {
            if (!options.nics.empty() || options.expected_nics > 0) {
                throw Error(ExitCode::usage, "the text of lspci shows no RDMA devices to name or count",
                            "give a snapshot");
            }
            LogSummary log;
            log.redacts = redact;
            log.files.push_back({*source.file, text.size(), as_lspci_lines(text)});
            return explain(log, options);
        }
        snapshot = snapshot_in(*source.file, text);
    } else {
        snapshot = observe(source, deadline);
    }
    check_selection(snapshot, options);
    Diagnosis diagnosis = diagnose_findings(check_topology(snapshot, options), options.policy);
    return {std::move(diagnosis), Topology{{{"", std::move(snapshot)}}, options}};
}

}  // namespace peermem
