#include "rules/run.hpp"

#include <algorithm>

namespace peermem {
namespace {

void swap_ends(TransferSpec& spec) {
    std::swap(spec.local, spec.remote.value());
    if (spec.remote_path) {
        std::swap(spec.path, *spec.remote_path);
    }
}

bool went_down(const std::vector<PortCounters>& ports, const DeviceRef& device) {
    return std::ranges::any_of(ports, [&](const PortCounters& counters) {
        return counters.port.label() == device.label() && counters.link_went_down();
    });
}

}  // namespace

bool PortCounters::link_went_down() const {
    const auto found = values.find("link_downed");
    return found != values.end() && found->second.after > found->second.before;
}

const ModuleChange* Run::successful_load() const {
    return !loads.empty() && loads.back().succeeded() ? &loads.back() : nullptr;
}

bool Run::has_alternative_path(const TransferSpec& spec) const {
    const auto is_match = [&](const TransferResult& result) { return result.spec == spec; };
    const auto first = std::ranges::find_if(transfers, is_match);
    // Where there is Data Direct, NCCL tries nothing else.
    return is_gpudirect(spec.path) && !spec.wants_data_direct() && !spec.remote_wants_data_direct() &&
           std::count_if(first, transfers.end(), is_match) == 1 && first->status == Status::unavailable &&
           !first->lost_its_adapter() && !first->is_unfinished() && has_proved_gpudirect_for(spec);
}

bool Run::has_path(Path path) const {
    const auto results = filtered(transfers, [&](const TransferResult& result) { return result.spec.path == path; });
    return !results.empty() && !contains(mapped(results, &Outcome::status), Status::unavailable);
}

bool Run::proves(Path path) const {
    const auto specs =
        filtered(path == Path::host ? plan.controls : plan.proofs, [&](const auto& it) { return it.path == path; });
    return !specs.empty() && std::ranges::all_of(specs, [&](const TransferSpec& spec) { return is_proved(spec); });
}

bool Run::proves_gpudirect() const {
    const auto specs = filtered(plan.proofs, [](const TransferSpec& spec) { return is_gpudirect(spec.path); });
    return !specs.empty() &&
           std::ranges::all_of(specs, [&](const TransferSpec& spec) { return has_proved_gpudirect_for(spec); });
}

bool Run::covers_every_gpu() const {
    return !is_transfer_command() && options.gpus.empty() && options.nics.empty() && plan.busy.empty();
}

bool Run::has_loopback() const {
    return !remote || (remote->is_this_machine && std::ranges::any_of(plan.controls, [](const TransferSpec& spec) {
                           return spec.local.label() == spec.remote.value().label();
                       }));
}

bool Run::link_went_down(const TransferSpec& spec) const {
    return went_down(counters, spec.local) || (remote && spec.remote && went_down(remote->counters, *spec.remote));
}

void Run::attribute_to_lost_links() {
    for (auto& result : transfers) {
        if (result.went_wrong() && result.stage == Stage::transfer && result.where != Where::agent &&
            result.adapter_event != AdapterEvent::fatal && link_went_down(result.spec)) {
            result.where = Where::network;
        }
    }
}

Run Run::remote_view() const {
    Run other(kind, remote.value().options);
    other.counters = remote.value().counters;
    other.is_remote_view = true;
    other.plan = plan;
    other.plan.busy = remote.value().busy;
    std::ranges::for_each(other.plan.controls, swap_ends);
    std::ranges::for_each(other.plan.proofs, swap_ends);
    for (auto* workload : {&other.plan.control_load, &other.plan.proof_load}) {
        for (auto& step : workload->steps) {
            step.direction = opposite(step.direction);
        }
    }
    other.transfers = transfers;
    for (auto& result : other.transfers) {
        swap_ends(result.spec);
        std::swap(result.data_direct_problem, result.remote_data_direct_problem);
        result.step.direction = opposite(result.step.direction);
        if (result.where != Where::both) {
            result.where = result.where == Where::there ? Where::here : Where::there;
        }
    }
    return other;
}

}  // namespace peermem
