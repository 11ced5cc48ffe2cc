#include "transfer/plan.hpp"

#include <algorithm>

#include "os/ranges.hpp"

namespace peermem {
namespace {

bool is_useful(Path path, const Rail& rail) {
    return path == Path::dma_buf ? rail.has_dma_buf : path != Path::pinned_host || !rail.has_gpudirect;
}

void add_connection(Plan& plan, const Rail& local, const Rail* remote, const TransferChoice& choice) {
    TransferSpec spec{Path::host, local.device, remote != nullptr ? std::optional(remote->device) : std::nullopt};
    add_once(plan.controls, control_for(spec));
    const bool has_gpus = local.device.gpu && (remote == nullptr || remote->device.gpu);
    const bool direct = local.has_gpudirect && (remote == nullptr || remote->has_gpudirect);
    for (const Path path : choice.paths) {
        if (contains(choice.only_where_useful, path) && !is_useful(path, local)) {
            continue;
        }
        spec.path = path;
        for (const Allocation allocation : choice.allocations) {
            spec.allocation = is_gpudirect(path) ? allocation : Allocation::plain;
            if (has_gpus && (is_gpudirect(path) ? direct : path == Path::pinned_host)) {
                add_once(plan.proofs, spec);
            }
        }
    }
}

}  // namespace

std::vector<std::vector<TransferSpec>> Plan::batches() const {
    std::map<std::pair<Path, Allocation>, std::vector<TransferSpec>> by_kind;
    for (const auto& spec : proofs) {
        by_kind[{spec.path, spec.allocation}].push_back(spec);
    }
    std::vector<std::vector<TransferSpec>> all;
    all.reserve(by_kind.size());
    for (auto& [kind, specs] : by_kind) {
        all.push_back(std::move(specs));
    }
    return all;
}

TransferSpec control_for(const TransferSpec& proof) {
    TransferSpec control{Path::host, proof.local, proof.remote};
    control.local.gpu.reset();
    if (control.remote) {
        control.remote->gpu.reset();
    }
    return control;
}

Plan plan_transfer(const Rails& local, const Rails* remote, const TransferChoice& choice) {
    Plan plan;
    plan.busy = local.busy;
    const auto partners = remote != nullptr ? match_rails(local.rails, remote->rails, Sharing::allowed) : Partners();
    bool in_software = false;
    for (size_t i = 0; i < local.rails.size(); ++i) {
        const Rail* partner = remote != nullptr && partners[i] ? &remote->rails[*partners[i]] : nullptr;
        if (remote != nullptr && partner == nullptr) {
            plan.unmatched.push_back(local.rails[i].device);
            continue;
        }
        add_connection(plan, local.rails[i], partner, choice);
        in_software = in_software || local.rails[i].in_software || (partner != nullptr && partner->in_software);
    }
    if (choice.measure) {
        const bool with_host = std::count(choice.paths.begin(), choice.paths.end(), Path::host) > 0;
        const size_t batches = std::max<size_t>(plan.batches().size() + (with_host ? 1 : 0), 1);
        plan.proof_load = measurement(*choice.measure, batches, in_software);
        plan.control_load = with_host ? plan.proof_load : quick_proof();
    }
    return plan;
}

bool Execution::is_proved(const TransferSpec& spec) const {
    std::vector<Step> verified;
    for (const auto& result : transfers) {
        if (result.spec != spec) {
            continue;
        }
        if (!result.is_ok() || result.bytes == 0 || result.bytes_verified != result.bytes) {
            return false;
        }
        verified.push_back(result.step);
    }
    return verified == plan.load_of(spec).steps;
}

bool Execution::has_gpudirect_beside(const TransferSpec& spec) const {
    return std::ranges::any_of(plan.proofs, [&](const TransferSpec& other) {
        return is_gpudirect(other.path) && other.local == spec.local && other.remote == spec.remote && is_proved(other);
    });
}

}  // namespace peermem
