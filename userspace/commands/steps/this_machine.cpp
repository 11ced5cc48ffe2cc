#include "commands/steps/this_machine.hpp"

#include <cstdio>

#include "install/loader.hpp"
#include "machine/host/proof_store.hpp"
#include "os/printable.hpp"

namespace peermem {

std::vector<ModuleChange> ThisMachine::load(const Snapshot& snapshot) {
    return load_client(snapshot, {}, deadline_);
}

void ThisMachine::finish_transfers(Snapshot& snapshot) {
    end_worker(worker_, deadline_);
    refresh_running_kernel("/", snapshot);
}

void ThisMachine::remember(const ProofUpdate& update) {
    remember_here(update);
}

ModuleChange ThisMachine::unload() {
    // A worker that was killed inside a driver call holds the module until that call returns.
    constexpr std::chrono::seconds time_for_the_worker_to_end{5};
    return unload_our_client(deadline_, time_for_the_worker_to_end);
}

void end_worker(WorkerLink& worker, const Deadline& deadline) {
    worker.stop(deadline.at_most(std::chrono::seconds(5)));
}

void remember_here(const ProofUpdate& update) {
    warn_if_forgotten(update, "this machine", store_proofs("/", update));
}

void warn_if_forgotten(const ProofUpdate& update, const std::string& machine, const std::string& problem) {
    if (!problem.empty() && (!update.failed.empty() || !update.passed.empty())) {
        fprintf(stderr,
                "peermem-check: later checks on %s will not report this result, because it could not be stored: %s\n",
                printable(machine).c_str(), printable(problem).c_str());
    }
}

}  // namespace peermem
