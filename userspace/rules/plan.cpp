#include "rules/plan.hpp"

#include <algorithm>
#include <set>

#include "rules/pairing.hpp"

namespace peermem {

Job control_for(const Job& proof) {
    return {Path::host, proof.nic, proof.port, std::nullopt};
}

Plan make_plan(const Snapshot& snapshot, const CheckOptions& options) {
    const auto ports = ready_ports(snapshot, options);
    Plan plan;
    if (options.passive || ports.empty()) {
        return plan;
    }

    const bool wants_pinned = std::count(options.required.begin(), options.required.end(), Path::pinned_host) > 0;
    for (const auto& pair : snapshot.gpus.items.empty() ? Pairs() : pair_devices(snapshot, options)) {
        if (!pair.chosen || !pair.nic.port) {
            continue;
        }
        const Gpu& gpu = pair.gpu;
        if (gpu.other_users > 0 && options.gpus.empty()) {
            plan.busy.push_back(gpu);
            continue;
        }
        const Port& port = *pair.nic.port;
        if (gpu.has_gpudirect()) {
            plan.proofs.push_back({Path::peer_memory, port.device, port.number, gpu.address});
        }
        if (!gpu.has_gpudirect() || wants_pinned) {
            plan.proofs.push_back({Path::pinned_host, port.device, port.number, gpu.address});
        }
        if (const Job control = control_for(plan.proofs.back());
            std::count(plan.controls.begin(), plan.controls.end(), control) == 0) {
            plan.controls.push_back(control);
        }
    }
    if (plan.controls.empty()) {
        plan.controls.push_back({Path::host, ports[0].device, ports[0].number, std::nullopt});
    }
    return plan;
}

bool is_proved(const Job& job, const std::vector<TransferResult>& results) {
    std::set<std::pair<Operation, Direction>> verified;
    for (const auto& result : results) {
        if (result.job != job) {
            continue;
        }
        if (result.status != Status::ok || result.bytes == 0 || result.bytes_verified != result.bytes) {
            return false;
        }
        verified.emplace(result.operation, result.direction);
    }
    return verified.size() == transfers_per_job;
}

}  // namespace peermem
