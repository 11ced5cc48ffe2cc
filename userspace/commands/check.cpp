#include <cstdio>
#include <cstdlib>

#include "commands/commands.hpp"
#include "commands/steps/this_machine.hpp"
#include "os/interrupt.hpp"
#include "rules/verdict.hpp"

namespace peermem {

CommandResult diagnose_offline(Snapshot snapshot, CheckOptions options) {
    check_selection(snapshot, options);
    Run run(RunKind::offline, std::move(options));
    Diagnosis diagnosis = diagnose(snapshot, run);
    return {std::move(diagnosis), CheckDetails{std::move(snapshot), std::move(run)}};
}

CommandResult node_command(CheckOptions options, const Deadline& deadline) {
    Snapshot snapshot = observe_whole_node(deadline);
    check_selection(snapshot, options);
    Run run(RunKind::whole_node, std::move(options));
    Diagnosis diagnosis = diagnose(snapshot, run);
    return {std::move(diagnosis), CheckDetails{std::move(snapshot), std::move(run)}};
}

CommandResult check_command(const CheckOptions& options, const Deadline& deadline) {
    constexpr std::chrono::seconds time_to_clean_up{3};
    const Deadline work(deadline.remaining() -
                        std::min<Deadline::Clock::duration>(time_to_clean_up, deadline.remaining() / 10));
    // The worker inherits this. CUDA's default of eight work queues takes a third of its start-up, and we need only
    // one.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    WorkerLink worker(WorkerLink::installed_worker());
    Snapshot snapshot = observe_live(worker, options.passive ? Users::uncounted : users_for(options), work);
    check_selection(snapshot, options);

    // Defer Ctrl-C, so that a module whose path was not proved is unloaded first.
    const DeferredInterrupt finish_first;
    WorkerTransport transport({worker, preferences_on(snapshot, {})}, nullptr, work);
    ThisMachine machine(worker, work);
    Run run = prove(snapshot, options, transport, machine);
    if (DeferredInterrupt::pending()) {
        fprintf(stderr, "peermem-check: %s\n", describe_interruption(run).c_str());
    }
    Diagnosis diagnosis = diagnose(snapshot, run);
    return {std::move(diagnosis), CheckDetails{std::move(snapshot), std::move(run)}};
}

}  // namespace peermem
