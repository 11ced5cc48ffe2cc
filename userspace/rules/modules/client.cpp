
#include <algorithm>

#include "os/text.hpp"
#include "rules/job/detection.hpp"
#include "rules/machine/hardware.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/disk.hpp"
#include "rules/rule.hpp"
#include "rules/transfer/transfers.hpp"

namespace peermem {
namespace {

Finding vendor_module(const LoadedModule& client, const Run& run) {
    if (run.successful_load() != nullptr && !run.proves(Path::peer_memory)) {
        return Finding(Id::peermem_still_loaded, client.name)
            .with_summary(
                "NVIDIA's module stays loaded, although its path was not proved. This run loaded it, but "
                "peermem-check unloads only its own module.")
            .with_remedies({{Actor::administrator, "Unload it, so that jobs do not hang on that path",
                             "sudo rmmod " + shell_word(client.name)}});
    }
    Finding finding(Id::vendor_module, client.name);
    return run.proves(Path::peer_memory) ? finding.with_note("The transfer through it passed.") : finding;
}

Findings faults_on_disk(const Snapshot& snapshot) {
    return snapshot.tree ? check_disk(*snapshot.tree) : Findings();
}

// Faults on disk affect only the next load, not the client that is running.
Findings check_loaded_client(const Snapshot& snapshot, const LoadedModule& client, const Run& run) {
    Findings findings = given(Circumstance::other_module_serves, faults_on_disk(snapshot));
    const bool broke_a_transfer = std::ranges::any_of(run.transfers, was_unclaimed) &&
                                  (run.options.requires_path(Path::peer_memory) || !run.proves_gpudirect());
    append(findings, given(Circumstance::unconfirmed, check_running(snapshot), !broke_a_transfer));
    if (!client.is_ours()) {
        findings.push_back(vendor_module(client, run));
    }
    if (run.unload && !run.unload->succeeded()) {
        findings.push_back(unload_failed(snapshot, *run.unload).given(Circumstance::not_fatal));
    }
    return findings;
}

// A module would not fix a dead link, a low limit or a blocked path. So a missing module is the cause only if the
// dma-buf registration itself was refused.
bool may_use_dma_buf(const Snapshot& snapshot, const Run& run) {
    const auto uses_dma_buf = [](const TransferResult& result) { return result.spec.path == Path::dma_buf; };
    const auto has_failed = [&](const TransferResult& result) { return uses_dma_buf(result) && result.went_wrong(); };
    const auto was_refused = [&](const TransferResult& result) {
        return uses_dma_buf(result) && result.status == Status::unavailable && result.stage == Stage::registration &&
               result.where != Where::there && result.error_number != ENOMEM && !was_not_finished(result) &&
               !result.lost_its_adapter() && result.control_afterwards != ControlAfterwards::failed;
    };
    const auto has_no_other_path = [&](const TransferResult& result) {
        return was_unclaimed(result) && std::ranges::none_of(run.plan.proofs, [&](const TransferSpec& other) {
                   return other.path == Path::dma_buf && other.local == result.spec.local;
               });
    };
    return run.proves_gpudirect() || std::ranges::any_of(run.transfers, has_failed) ||
           (has_dma_buf(snapshot) && std::ranges::none_of(run.transfers, was_refused) &&
            std::ranges::none_of(run.transfers, has_no_other_path));
}

bool drivers_did_not_answer(const Snapshot& snapshot) {
    const auto has_failed = [](ProbeState state) {
        return state != ProbeState::not_asked && state != ProbeState::answered;
    };
    const auto is_closed = [](const Port& port) { return port.state == PortState::inaccessible; };
    return has_failed(snapshot.gpus.state) || has_failed(snapshot.ports.state) ||
           (snapshot.ports.state == ProbeState::answered && std::ranges::all_of(snapshot.ports.items, is_closed));
}

Findings check_without_client(const Snapshot& snapshot, const Run& run) {
    Findings findings = check_absent_client(snapshot, run.loads, run.wanted_to_load);
    if (run.moves_data() && run.loads.empty() && std::ranges::none_of(run.transfers, was_unclaimed)) {
        // The check never got as far as needing a module.
        std::erase_if(findings, [](const auto& finding) {
            return finding.id == Id::peermem_not_loaded || finding.id == Id::module_forbidden;
        });
    }
    const bool needs_the_module = run.moves_data() && run.options.requires_path(Path::peer_memory);
    const bool has_dma_buf_instead = !needs_the_module && may_use_dma_buf(snapshot, run);
    // Without an answer from the drivers, it is unknown whether dma-buf would work instead.
    findings = given(Circumstance::unconfirmed, findings,
                     run.kind == RunKind::whole_node || (!needs_the_module && drivers_did_not_answer(snapshot)));
    return given(Circumstance::other_path_works, findings, has_dma_buf_instead || run.proves(Path::peer_memory));
}

void offer_the_bridge(Findings& findings) {
    for (auto& finding : findings) {
        if (finding.id == Id::ib_core_no_peer_api) {
            finding.remedies.insert(finding.remedies.begin(),
                                    {Actor::user,
                                     "Use dma-buf, which passed. NCCL and UCX choose it automatically; run other "
                                     "programs through the bridge",
                                     "peermem-check run -- PROGRAM"});
        }
    }
}

}  // namespace

Findings as_irrelevant(Findings module_faults) {
    for (auto& finding : module_faults) {
        finding.given(Circumstance::unused).with_remedies({});
    }
    return module_faults;
}

Findings check_ofed(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    if (has_only_unsupported_adapters(snapshot)) {
        return {};
    }
    Findings findings;
    const bool runs_ofed = snapshot.tree && snapshot.tree->has_ofed_modules == true;
    for (const auto* tree : {&snapshot.tree, &snapshot.next_tree}) {
        if (!*tree || (*tree)->has_ofed_modules != false || !((*tree)->is_ofed_installed || runs_ofed)) {
            continue;
        }
        const std::string& kernel = (*tree)->kernel;
        Finding finding = Finding(Id::ofed_not_built, kernel)
                              .with_evidence("/lib/modules/" + kernel + " has no mlx_compat.ko")
                              .with_remedies({remedy::build_ofed(kernel)})
                              .about(Scope::Kind::kernel, kernel);
        if (tree == &snapshot.tree) {
            finding.scopes.push_back({Scope::Kind::all_adapters});
        } else {
            finding.with_summary("The newest installed kernel would boot without OFED, which is not built for it.");
        }
        findings.push_back(finding);
    }
    return findings;
}

Findings check_operators(const Facts& facts) {
    return operator_findings(facts.snapshot.platform.system);
}

Findings check_modules(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const Run& run = facts.run;
    const auto uses_the_module = [](const TransferResult& result) { return result.spec.path == Path::peer_memory; };
    if ((run.is_transfer_command() && std::ranges::none_of(run.transfers, uses_the_module)) ||
        has_only_unsupported_adapters(snapshot)) {
        return {};
    }
    if (std::ranges::none_of(known_gpus(snapshot),
                             [&](const Gpu& gpu) { return run.options.selects(gpu) && gpu.has_gpudirect(); })) {
        // Report a stub anyway, since its modprobe error is often what the user is investigating.
        return as_irrelevant(
            filtered(faults_on_disk(snapshot), [](const Finding& it) { return it.id == Id::peermem_stub; }));
    }
    Findings findings;
    const auto* client = snapshot.running.client();
    if (!snapshot.devices.rdma.empty()) {
        findings =
            client != nullptr ? check_loaded_client(snapshot, *client, run) : check_without_client(snapshot, run);
    }
    if (run.proves(Path::dma_buf)) {
        offer_the_bridge(findings);
    }
    // The running kernel can also be the next to boot. Without a client, its faults have already been reported.
    if (snapshot.next_tree || (snapshot.tree && client != nullptr)) {
        append(findings, check_next_kernel(snapshot.next_tree ? *snapshot.next_tree : *snapshot.tree));
    }
    return findings;
}

}  // namespace peermem
