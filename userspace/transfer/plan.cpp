#include "transfer/plan.hpp"

#include <algorithm>

#include "os/ranges.hpp"

namespace peermem {
namespace {

bool is_useful(Path path, const Rail& rail) {
    return path == Path::dma_buf ? rail.has_dma_buf : path != Path::pinned_host || !rail.has_gpudirect;
}

// A loopback has both ends of each transfer in one worker.
size_t group_size(bool is_loopback) {
    return is_loopback ? max_endpoints / 2 : max_endpoints;
}

// Below this rate a few CPU threads keep up with the port, and the GPU's BAR1 may be too small for both ends.
constexpr double min_gbps_for_gpu_loopback = 200;

void add_data_direct_gaps(Plan& plan, const Rail& local, const Rail* remote) {
    for (const auto& [rail, where] : {std::pair(&local, Where::here), std::pair(remote, Where::there)}) {
        if (rail != nullptr && !rail->data_direct_problem.empty()) {
            add_once(plan.gaps, Gap{Gap::Cause::no_data_direct, rail->device, where, rail->data_direct_problem});
        }
    }
}

void add_connection(Plan& plan, const Rail& local, const Rail* remote, const TransferChoice& choice) {
    TransferSpec spec{Path::host, local.device, remote != nullptr ? std::optional(remote->device) : std::nullopt};
    plan.matched.push_back(local.device);
    add_once(plan.controls, control_for(spec));
    const bool has_gpus = local.device.gpu && (remote == nullptr || remote->device.gpu);
    const bool direct = local.has_gpudirect && (remote == nullptr || remote->has_gpudirect);
    const bool outruns_the_cpu =
        remote == nullptr && choice.measure && !local.in_software && local.port_gbps >= min_gbps_for_gpu_loopback;
    for (const Path path : choice.paths) {
        if (contains(choice.only_where_useful, path) && !is_useful(path, local)) {
            continue;
        }
        spec.path = path;
        spec.stays_on_the_gpu = is_gpudirect(path) && outruns_the_cpu;
        for (const Allocation allocation : choice.allocations) {
            spec.allocation = is_gpudirect(path) ? allocation : Allocation::plain;
            if (has_gpus && (is_gpudirect(path) ? direct : path == Path::pinned_host)) {
                add_once(plan.proofs, spec);
            }
        }
    }
    if (direct && contains(choice.paths, Path::dma_buf)) {
        add_data_direct_gaps(plan, local, remote);
    }
}

void add_remote_gaps(Plan& plan, const Rails& remote, const Partners& partners) {
    for (size_t i = 0; i < remote.rails.size(); ++i) {
        if (!contains(partners, std::optional(i))) {
            plan.gaps.push_back({Gap::Cause::no_partner, remote.rails[i].device, Where::there});
        }
    }
    for (const auto& device : remote.surplus) {
        plan.gaps.push_back({Gap::Cause::too_many_rails, device, Where::there});
    }
}

}  // namespace

std::vector<std::vector<TransferSpec>> Plan::batches() const {
    std::map<std::pair<Path, Allocation>, std::vector<TransferSpec>> by_kind;
    for (const auto& spec : proofs) {
        by_kind[{spec.path, spec.allocation}].push_back(spec);
    }
    return mapped(by_kind, [](const auto& entry) { return entry.second; });
}

void Plan::withdraw(const TransferSpec& control, const std::string& reason) {
    std::erase(controls, control);
    std::erase_if(proofs, [&](const TransferSpec& spec) { return control_for(spec) == control; });
    const auto is_match = [&](const DeviceRef& device) { return device.label() == control.local.label(); };
    for (const auto& device : filtered(matched, is_match)) {
        gaps.push_back({Gap::Cause::no_partner, device, Where::here, reason});
    }
    std::erase_if(matched, is_match);
}

TransferSpec control_for(const TransferSpec& proof) {
    const auto port_of = [](const DeviceRef& device) { return DeviceRef{device.nic, device.port, std::nullopt}; };
    return {Path::host, port_of(proof.local), proof.remote ? std::optional(port_of(*proof.remote)) : std::nullopt};
}

std::vector<std::vector<TransferSpec>> groups_of(const std::vector<TransferSpec>& batch) {
    std::vector<std::vector<TransferSpec>> groups;
    for (const auto& spec : batch) {
        if (groups.empty() || groups.back().size() == group_size(!spec.remote)) {
            groups.emplace_back();
        }
        groups.back().push_back(spec);
    }
    return groups;
}

Plan plan_transfer(const Rails& local, const Rails* remote, const TransferChoice& choice) {
    Plan plan;
    plan.busy = local.busy;
    const auto partners = remote != nullptr ? match_rails(local.rails, remote->rails, Sharing::allowed) : Partners();
    bool in_software = false;
    for (size_t i = 0; i < local.rails.size(); ++i) {
        const Rail* partner = remote != nullptr && partners[i] ? &remote->rails[*partners[i]] : nullptr;
        if (remote != nullptr && partner == nullptr) {
            plan.gaps.push_back({Gap::Cause::no_partner, local.rails[i].device});
            continue;
        }
        add_connection(plan, local.rails[i], partner, choice);
        if (partner != nullptr && is_a_guess(local.rails, remote->rails, i, partners[i].value())) {
            add_once(plan.guesses, control_for({Path::host, local.rails[i].device, partner->device}));
        }
        in_software = in_software || local.rails[i].in_software || (partner != nullptr && partner->in_software);
    }
    for (const auto& device : local.surplus) {
        plan.gaps.push_back({Gap::Cause::too_many_rails, device});
    }
    if (remote != nullptr) {
        add_remote_gaps(plan, *remote, partners);
    }
    if (choice.measure) {
        const bool with_host = contains(choice.paths, Path::host);
        size_t groups = with_host ? groups_of(plan.controls).size() : 0;
        for (const auto& batch : plan.batches()) {
            groups += groups_of(batch).size();
        }
        plan.proof_load = measurement(*choice.measure, std::max<size_t>(groups, 1), in_software);
        plan.control_load = with_host ? plan.proof_load : quick_proof();
    }
    return plan;
}

bool Execution::is_proved(const TransferSpec& spec) const {
    const auto results = filtered(transfers, [&](const TransferResult& result) { return result.spec == spec; });
    const auto is_verified = [](const Outcome& it) {
        return it.is_ok() && it.bytes != 0 && it.bytes_verified == it.bytes;
    };
    return std::ranges::all_of(results, is_verified) &&
           mapped(results, &TransferResult::step) == plan.load_of(spec).steps;
}

bool Execution::has_working_ports(const TransferSpec& spec) const {
    const TransferSpec control = control_for(spec);
    return is_proved(control) && std::ranges::none_of(transfers, [&](const TransferResult& result) {
               return result.lost_its_adapter() && control_for(result.spec) == control;
           });
}

bool Execution::has_proved_gpudirect_for(const TransferSpec& spec) const {
    return std::ranges::any_of(plan.proofs, [&](const TransferSpec& other) {
        return is_gpudirect(other.path) && other.local == spec.local && other.remote == spec.remote && is_proved(other);
    });
}

std::vector<Gap> Execution::gaps() const {
    std::vector<Gap> all = plan.gaps;
    for (const auto& result : transfers) {
        if (!result.data_direct_problem.empty()) {
            add_once(all, Gap{Gap::Cause::no_data_direct, result.spec.local, Where::here, result.data_direct_problem});
        }
        if (!result.remote_data_direct_problem.empty() && result.spec.remote) {
            add_once(all, Gap{Gap::Cause::no_data_direct, *result.spec.remote, Where::there,
                              result.remote_data_direct_problem});
        }
    }
    return all;
}

bool Execution::prevents_a_pass(const Gap& gap) const {
    const auto serves_its_gpu = [&](const DeviceRef& device) {
        return !gap.device.gpu || device.gpu == gap.device.gpu;
    };
    return gap.cause != Gap::Cause::no_partner ||
           (gap.where == Where::here && std::ranges::none_of(plan.matched, serves_its_gpu));
}

}  // namespace peermem
