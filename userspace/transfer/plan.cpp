#include "transfer/plan.hpp"

#include <algorithm>

#include "topology/pairing.hpp"

namespace peermem {
namespace {

void add_once(std::vector<Job>& jobs, const Job& job) {
    if (std::count(jobs.begin(), jobs.end(), job) == 0) {
        jobs.push_back(job);
    }
}

void add_proofs(Plan& plan, const Gpu& gpu, const Port& port, const CheckOptions& options) {
    const auto add = [&](Path path) { plan.proofs.push_back({path, {port.device, port.number, gpu.address}}); };
    if (gpu.has_gpudirect()) {
        add(Path::peer_memory);
    }
    if (gpu.has_gpudirect() && ((gpu.supports_dma_buf && port.takes_dma_buf) || options.insists_on(Path::dma_buf))) {
        add(Path::dma_buf);
    }
    if (!gpu.has_gpudirect() || options.insists_on(Path::pinned_host)) {
        add(Path::pinned_host);
    }
    add_once(plan.controls, control_for(plan.proofs.back()));
}

void add_lane(Plan& plan, const Rail& near, const Rail* far, const TransferChoice& choice) {
    Job job{Path::host, near.place, far != nullptr ? std::optional(far->place) : std::nullopt};
    add_once(plan.controls, control_for(job));
    const bool has_gpus = near.place.gpu && (far == nullptr || far->place.gpu);
    const bool direct = near.has_gpudirect && (far == nullptr || far->has_gpudirect);
    for (const Path path : choice.paths) {
        job.path = path;
        for (const Allocation allocation : choice.allocations) {
            job.allocation = is_gpudirect(path) ? allocation : Allocation::plain;
            if (has_gpus && (is_gpudirect(path) ? direct : path == Path::pinned_host)) {
                add_once(plan.proofs, job);
            }
        }
    }
}

}  // namespace

std::vector<std::vector<Job>> Plan::batches() const {
    std::map<std::pair<Path, Allocation>, std::vector<Job>> by_kind;
    for (const auto& job : proofs) {
        by_kind[{job.path, job.allocation}].push_back(job);
    }
    std::vector<std::vector<Job>> all;
    all.reserve(by_kind.size());
    for (auto& [kind, jobs] : by_kind) {
        all.push_back(std::move(jobs));
    }
    return all;
}

Job control_for(const Job& proof) {
    Job control{Path::host, proof.near, proof.far};
    control.near.gpu.reset();
    if (control.far) {
        control.far->gpu.reset();
    }
    return control;
}

Plan make_plan(const Snapshot& snapshot, const CheckOptions& options) {
    const auto ports = ready_ports(snapshot, options);
    Plan plan;
    if (options.passive || ports.empty()) {
        return plan;
    }
    for (const auto& pair : snapshot.gpus.items.empty() ? Pairs() : pair_devices(snapshot, options)) {
        if (!pair.chosen || !pair.nic.port) {
            continue;
        }
        if (pair.gpu.other_users > 0 && options.gpus.empty()) {
            plan.busy.push_back(pair.gpu);
        } else {
            add_proofs(plan, pair.gpu, *pair.nic.port, options);
        }
    }
    if (plan.controls.empty()) {
        plan.controls.push_back({Path::host, {ports[0].device, ports[0].number, std::nullopt}});
    }
    return plan;
}

Plan plan_transfer(const Rails& near, const Rails* far, const TransferChoice& choice) {
    Plan plan;
    plan.busy = near.busy;
    const auto partners = far != nullptr ? match_rails(near.rails, far->rails, Sharing::allowed) : Partners();
    bool in_software = false;
    for (size_t i = 0; i < near.rails.size(); ++i) {
        const Rail* partner = far != nullptr && partners[i] ? &far->rails[*partners[i]] : nullptr;
        if (far != nullptr && partner == nullptr) {
            plan.unmatched.push_back(near.rails[i].place);
            continue;
        }
        add_lane(plan, near.rails[i], partner, choice);
        in_software = in_software || near.rails[i].in_software || (partner != nullptr && partner->in_software);
    }
    if (choice.measure) {
        const bool with_host = std::count(choice.paths.begin(), choice.paths.end(), Path::host) > 0;
        const size_t batches = std::max<size_t>(plan.batches().size() + (with_host ? 1 : 0), 1);
        plan.proof_load = measurement(*choice.measure, batches, in_software);
        plan.control_load = with_host ? plan.proof_load : quick_proof();
    }
    return plan;
}

bool is_proved(const Job& job, const Plan& plan, const std::vector<TransferResult>& results) {
    std::vector<Step> verified;
    for (const auto& result : results) {
        if (result.job != job) {
            continue;
        }
        if (!result.is_ok() || result.bytes == 0 || result.bytes_verified != result.bytes) {
            return false;
        }
        verified.push_back(result.step);
    }
    return verified == plan.load_of(job).steps;
}

}  // namespace peermem
