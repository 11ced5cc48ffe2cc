#include "commands/commands.hpp"
#include "machine/modules/names.hpp"
#include "machine/snapshot_file.hpp"

namespace peermem {

ExitCode agent_command(bool allows_nccl, const Deadline& deadline) {
    // Before the other side stops waiting, so that a driver that hangs is named.
    const Snapshot snapshot = observe_live(Users::counted, deadline.at_most(greeting_limit * 3 / 4));
    const Greeting greeting{std::string(version), snapshot_text(snapshot), read_boot_id("/"), true};
    // The newline ends whatever a login script may have left unfinished.
    write_all(STDOUT_FILENO, "\n" + encode(Reply(greeting)), "the greeting");
    // A channel can die without ever ending. The alarm outlives the exec.
    alarm(static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(deadline.remaining()).count()) + 1);
    auto worker = WorkerLink::installed_worker();
    if (!allows_nccl) {
        worker.emplace_back(no_ranks_argument);
    }
    exec_program(worker);
    return ExitCode::unproven;
}

}  // namespace peermem
