#include "commands/steps/this_machine.hpp"

#include <cstdio>

#include "machine/host/proof_record.hpp"
#include "os/printable.hpp"

namespace peermem {

void end_worker(WorkerLink& worker, const Deadline& deadline) {
    worker.stop(deadline.at_most(std::chrono::seconds(5)));
}

void store_proofs_here(const ProofUpdate& update) {
    warn_if_not_stored(update, "this machine", store_proofs("/", update));
}

void warn_if_not_stored(const ProofUpdate& update, const std::string& machine, const std::string& problem) {
    if (!problem.empty() && (!update.failed.empty() || !update.passed.empty())) {
        fprintf(stderr,
                "peermem-check: later checks on %s will not report this result, because it could not be stored: %s\n",
                printable(machine).c_str(), printable(problem).c_str());
    }
}

}  // namespace peermem
