#include "rules/run.hpp"

#include <algorithm>

namespace peermem {
namespace {

void turn_round(Job& job) {
    std::swap(job.near, job.far.value());
    if (job.far_path) {
        std::swap(job.path, *job.far_path);
    }
}

bool went_down(const std::vector<PortCounters>& ports, const Place& place) {
    return std::any_of(ports.begin(), ports.end(), [&](const PortCounters& counters) {
        return counters.port.label() == place.label() && counters.link_went_down();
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

bool Run::has_gpudirect_beside(const Job& job) const {
    return std::any_of(plan.proofs.begin(), plan.proofs.end(), [&](const Job& other) {
        return is_gpudirect(other.path) && other.near == job.near && other.far == job.far && is_proved(other);
    });
}

bool Run::is_excused(const Job& job) const {
    const auto is_its = [&](const TransferResult& result) { return result.job == job; };
    const auto first = std::find_if(transfers.begin(), transfers.end(), is_its);
    return is_gpudirect(job.path) && std::count_if(first, transfers.end(), is_its) == 1 &&
           first->status == Status::unavailable && !first->is_unfinished() && has_gpudirect_beside(job);
}

bool Run::has_path(Path path) const {
    const auto is_on_it = [&](const TransferResult& result) { return result.job.path == path; };
    return std::any_of(transfers.begin(), transfers.end(), is_on_it) &&
           std::none_of(transfers.begin(), transfers.end(), [&](const TransferResult& result) {
               return is_on_it(result) && result.status == Status::unavailable;
           });
}

bool Run::proves(Path path) const {
    auto jobs = path == Path::host ? plan.controls : plan.proofs;
    std::erase_if(jobs, [&](const Job& job) { return job.path != path; });
    return !jobs.empty() && std::all_of(jobs.begin(), jobs.end(), [&](const Job& job) { return is_proved(job); });
}

bool Run::proves_gpudirect() const {
    auto jobs = plan.proofs;
    std::erase_if(jobs, [](const Job& job) { return !is_gpudirect(job.path); });
    return !jobs.empty() &&
           std::all_of(jobs.begin(), jobs.end(), [&](const Job& job) { return has_gpudirect_beside(job); });
}

bool Run::covers_every_gpu() const {
    return !measures && options.gpus.empty() && options.nics.empty() && plan.busy.empty();
}

bool Run::has_loopback() const {
    return !far || (far->is_this_machine && std::any_of(plan.controls.begin(), plan.controls.end(), [](const Job& job) {
                        return job.near.label() == job.far.value().label();
                    }));
}

bool Run::link_went_down(const Job& job) const {
    return went_down(counters, job.near) || (far && job.far && went_down(far->counters, *job.far));
}

Run Run::seen_from_afar() const {
    Run other;
    other.options = far.value().options;
    other.counters = far.value().counters;
    other.measures = measures;
    other.is_far_view = true;
    other.plan = plan;
    other.plan.busy = far.value().busy;
    std::for_each(other.plan.controls.begin(), other.plan.controls.end(), turn_round);
    std::for_each(other.plan.proofs.begin(), other.plan.proofs.end(), turn_round);
    for (auto* workload : {&other.plan.control_load, &other.plan.proof_load}) {
        for (auto& step : workload->steps) {
            step.direction = opposite(step.direction);
        }
    }
    other.transfers = transfers;
    for (auto& result : other.transfers) {
        turn_round(result.job);
        result.step.direction = opposite(result.step.direction);
        if (result.where != Where::both) {
            result.where = result.where == Where::there ? Where::here : Where::there;
        }
    }
    return other;
}

}  // namespace peermem
