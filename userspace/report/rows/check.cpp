#include "report/rows/rows.hpp"
#include "rules/job/nccl.hpp"
#include "rules/job/readiness.hpp"
#include "rules/transfer/rates.hpp"

namespace peermem {
namespace {

std::string provider_name(const std::optional<ModuleFile>& provider) {
    if (!provider || provider->name.empty()) {
        return provider ? "unreadable" : "none";
    }
    return provider->name + (provider->version.empty() ? "" : " " + provider->version);
}

ModuleRow module_row(const Snapshot& snapshot) {
    const auto* client = snapshot.running.client();
    return {.client = client != nullptr ? std::optional(*client) : std::nullopt,
            .is_known = snapshot.running.modules_seen};
}

std::vector<PortRow> port_rows(const Snapshot& snapshot) {
    std::vector<PortRow> rows;
    for (const auto& port : snapshot.ports.items) {
        PortRow& row = rows.emplace_back(PortRow{port});
        if (const auto* details = snapshot.devices.find(port)) {
            row.gbps = port.state == PortState::down ? 0 : details->gbps;
            row.firmware = snapshot.devices.find(port.device)->firmware;
            row.errors = details->counters.value_or(row.errors);
        }
    }
    return rows;
}

std::map<std::string, PcieErrors> pcie_error_rows(const Pairs& pairs) {
    std::map<std::string, PcieErrors> rows;
    for (const auto& pair : pairs) {
        for (const auto* route : {&pair.to_gpu, &pair.nic.route, &pair.to_nic}) {
            for (const auto* function : *route) {
                if (const auto& errors = function->errors) {
                    rows[function->address.text()] = *errors;
                }
            }
        }
    }
    return rows;
}

std::vector<ProofRow> proof_rows(const Run& run) {
    std::vector<ProofRow> rows;
    for (const auto* specs : {&run.plan.controls, &run.plan.proofs}) {
        for (const auto& spec : *specs) {
            ProofRow row{.spec = spec, .control = control_for(spec), .is_proved = run.is_proved(spec)};
            for (const auto& result : run.transfers) {
                if (result.spec == spec) {
                    row.bytes_verified += result.bytes_verified;
                    row.status = result.status;
                }
            }
            rows.push_back(std::move(row));
        }
    }
    return rows;
}

std::vector<TransferRow> transfer_rows(const Snapshot& snapshot, const Run& run) {
    const auto judgements = judge_transfers(snapshot, run.remote_snapshot(), run.transfers);
    std::vector<TransferRow> rows;
    rows.reserve(run.transfers.size());
    for (size_t i = 0; i < run.transfers.size(); ++i) {
        const TransferResult& result = run.transfers[i];
        const bool is_timed = run.plan.load_of(result.spec).is_timed();
        rows.push_back({result, run.kind == RunKind::measurement ? judgements[i].expected_gbps : 0, is_timed,
                        is_timed ? judgements[i].status : RateStatus::not_measured});
    }
    return rows;
}

RemoteRow remote_row(const RemoteMachine& remote) {
    const auto& snapshot = remote.snapshot;
    return {.host = remote.host,
            .version = snapshot ? std::optional(remote.version) : std::nullopt,
            .kernel = snapshot ? std::optional(snapshot->running.release) : std::nullopt,
            .module = snapshot ? module_row(*snapshot) : ModuleRow(),
            .counters = remote.counters};
}

}  // namespace

CheckRows check_rows(const CheckDetails& details) {
    using enum CheckRows::Kind;
    const auto& [snapshot, run, offline] = details;
    CheckRows rows;
    rows.kind = run.kind == RunKind::measurement ? measurement : (run.moves_data() ? proof : passive);
    rows.kernel = snapshot.running.release;
    rows.platform = snapshot.platform;
    if (snapshot.tree) {
        rows.rdma_provider = provider_name(snapshot.tree->rdma_provider);
        rows.gpu_provider = provider_name(snapshot.tree->gpu_provider);
    }
    rows.module = module_row(snapshot);
    rows.module.loaded_by_check = run.successful_load() != nullptr;
    rows.module.unloaded_by_check = run.unload && run.unload->succeeded();
    rows.gpus = snapshot.gpus.items;
    const Pairs pairs = pair_devices(snapshot, {});
    rows.ports = port_rows(snapshot);
    rows.pcie_errors = pcie_error_rows(pairs);
    rows.ready_features = ready_features(snapshot);
    rows.detections = detections(snapshot);
    rows.nccl_ib_hca = hca_value(snapshot, paired_ports(snapshot, pairs));
    if (const auto ports = ready_ports(snapshot, {}); snapshot.platform.gb10 && !ports.empty()) {
        rows.gb10_nccl_ib_hca = hca_value(snapshot, ports);
    }
    rows.pairs = pair_rows(snapshot, run.options);
    rows.proofs = proof_rows(run);
    rows.transfers = transfer_rows(snapshot, run);
    rows.is_loopback = !run.transfers.empty() && run.has_loopback();
    rows.counters = run.counters;
    if (run.remote) {
        rows.remote = remote_row(*run.remote);
    }
    return rows;
}

}  // namespace peermem
