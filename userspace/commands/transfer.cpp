#include "commands/steps/session.hpp"

namespace peermem {

CommandResult transfer_command(const TransferOptions& options, const CheckOptions& check, const Deadline& deadline) {
    const RemoteTool remote(options.remote, deadline);
    Session session(options, check, remote, deadline);
    session.transfer();
    CheckDetails details = session.finish();
    Diagnosis diagnosis = diagnose(details.snapshot, details.run);
    return {std::move(diagnosis), std::move(details)};
}

}  // namespace peermem
