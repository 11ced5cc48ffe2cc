#include "commands/steps/proof.hpp"

#include <algorithm>
#include <cstdio>

#include "machine/host/stored_state.hpp"
#include "os/printable.hpp"
#include "rules/transfer/proofs.hpp"

namespace peermem {

Plan plan_check(const Snapshot& snapshot, const CheckOptions& options) {
    if (options.passive) {
        return {};
    }
    TransferChoice choice{.only_where_useful = {Path::dma_buf, Path::pinned_host}};
    std::erase_if(choice.only_where_useful, [&](Path path) { return options.requires_path(path); });
    Rails rails = rails_of(snapshot, options);
    // The adapters of busy GPUs are left alone, except for one that shows whether RDMA works at all.
    if (options.nics.empty() && !rails.busy.empty() && !rails.rails.empty()) {
        const auto with_gpu = filtered(rails.rails, [](const Rail& it) { return it.device.gpu.has_value(); });
        rails.rails = with_gpu.empty() ? std::vector{rails.rails[0]} : with_gpu;
    }
    return plan_transfer(rails, nullptr, choice);
}

Run prove(Snapshot& snapshot, const CheckOptions& options, Transport& transport, ProofEffects& machine) {
    Run run(options.passive ? RunKind::passive : RunKind::check, options);
    run.plan = plan_check(snapshot, options);
    bool loads = false;
    execute(run, transport, [&] {
        const auto needs_the_module = [&](const TransferSpec& spec) {
            return spec.path == Path::peer_memory && run.has_working_ports(spec);
        };
        run.wanted_to_load =
            options.load && !transport.must_stop() && std::ranges::any_of(run.plan.proofs, needs_the_module);
        loads = run.wanted_to_load && snapshot.privileges.may_load_modules && !load_candidates(snapshot).empty();
        if (loads) {
            require_clear_preference(snapshot);
            // The hold is stored first, so that it persists even if the module or the transfer brings the machine down.
            machine.remember({.passed = {}, .failed = {}, .hold = true});
            run.loads = machine.load(snapshot);
        }
    });
    machine.finish_transfers(snapshot);

    ProofUpdate update = proof_update(snapshot, run);
    if (loads && !update.hold) {
        update.hold = snapshot.settings.on_hold;
    }
    if (!update.empty()) {
        machine.remember(update);
    }
    const auto* load = run.successful_load();
    const auto* client = snapshot.running.client();
    if (load != nullptr && load->ours && client != nullptr && client->is_ours() && !run.proves(Path::peer_memory)) {
        run.unload = machine.unload();
    }
    return run;
}

std::string describe_interruption(const Run& run) {
    if (run.successful_load() == nullptr) {
        return "interrupted; no module was loaded";
    }
    if (run.proves(Path::peer_memory)) {
        return "interrupted; the module had been proved, and stays loaded";
    }
    if (!run.unload) {
        return "interrupted; NVIDIA's module stays loaded without a proof; to remove it: sudo rmmod nvidia_peermem";
    }
    return run.unload->succeeded() ? "interrupted; our module had not been proved, and was unloaded"
                                   : "interrupted; our module is in use, and stays loaded without a proof; "
                                     "later, run: sudo peermem-check unload";
}

void end_worker(WorkerLink& worker, const Deadline& deadline) {
    worker.stop(deadline.at_most(std::chrono::seconds(5)));
}

bool store_proofs_here(const ProofUpdate& update) {
    const std::string problem = store_proofs("/", update);
    warn_if_not_stored(update, "this machine", problem);
    return problem.empty();
}

void warn_if_not_stored(const ProofUpdate& update, const std::string& machine, const std::string& problem) {
    if (!problem.empty() && (!update.failed.empty() || !update.passed.empty())) {
        fprintf(stderr,
                "peermem-check: later checks on %s will not report this result, because it could not be stored: %s\n",
                printable(machine).c_str(), printable(problem).c_str());
    }
}

}  // namespace peermem
