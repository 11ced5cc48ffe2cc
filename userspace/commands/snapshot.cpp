#include "commands/commands.hpp"
#include "machine/redaction.hpp"
#include "machine/snapshot_file.hpp"

namespace peermem {

std::string snapshot_command(const Source& source, bool redact, const Deadline& deadline) {
    const Snapshot snapshot = observe(source, deadline);
    return snapshot_text(redact ? redacted(snapshot) : snapshot);
}

}  // namespace peermem
