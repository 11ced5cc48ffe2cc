#include "rules/examine.hpp"

#include <map>
#include <set>

#include "rules/health/rail_condition.hpp"
#include "rules/transfer/rate_judgement.hpp"

namespace peermem {
namespace {

using Kind = Examined::Kind;
using Items = std::vector<Examined>;
using SpecTest = std::function<bool(const TransferSpec&)>;

// A failure counts even if its finding is ignored.
bool has_failed(const TransferResult& result) {
    return result.went_wrong() || (!result.is_ok() && !was_not_finished(result) &&
                                   (result.spec.wants_data_direct() || result.spec.remote_wants_data_direct()));
}

bool requires_gpudirect(const CheckOptions& options) {
    return options.requires_gpudirect || std::ranges::any_of(options.required, is_gpudirect);
}

// Where some paths are required, the others may be unavailable.
bool is_settled(const Run& run, const TransferSpec& spec) {
    const bool is_optional =
        !run.options.required.empty() && !run.options.requires_path(spec.path) && spec.path != Path::host &&
        !(spec.path == Path::dma_buf && (spec.wants_data_direct() || spec.remote_wants_data_direct()));
    return run.is_proved(spec) || run.has_alternative_path(spec) || is_optional;
}

// The outcome of the transfers in `planned` that `concerns` accepts. Absent if there are none.
std::optional<Examined> by_transfers(Kind kind, const std::string& subject, const Run& run,
                                     const std::vector<TransferSpec>& planned, const SpecTest& concerns) {
    const auto specs = filtered(planned, concerns);
    const auto any_result = [&](auto holds) {
        return std::ranges::any_of(run.transfers,
                                   [&](const TransferResult& it) { return concerns(it.spec) && holds(it); });
    };
    if (specs.empty()) {
        return std::nullopt;
    }
    if (any_result(has_failed)) {
        return Examined::checked(kind, subject, false);
    }
    const bool is_unfinished = any_result([](const TransferResult& it) { return was_not_finished(it); });
    if (!std::ranges::all_of(specs, [&](const TransferSpec& spec) { return is_settled(run, spec); })) {
        return Examined::omitted(kind, subject, is_unfinished ? Omission::unfinished : Omission::unavailable);
    }
    return std::ranges::any_of(specs, [&](const TransferSpec& spec) { return run.is_proved(spec); })
               ? Examined::checked(kind, subject)
               : Examined::omitted(kind, subject, Omission::left_out);
}

// Why the plan has no transfer for a device.
Omission reason_for_no_transfer(const Run& run, const std::function<bool(const DeviceRef&)>& is_the_device) {
    if (run.is_remote_view) {
        return Omission::not_needed;
    }
    for (const auto& gap : run.gaps()) {
        if (gap.where == Where::here && gap.cause == Gap::Cause::no_partner && is_the_device(gap.device)) {
            return run.prevents_a_pass(gap) ? Omission::no_partner : Omission::not_needed;
        }
    }
    const bool has_busy_gpus = !run.plan.busy.empty() || (run.remote && !run.remote->busy.empty());
    return has_busy_gpus ? Omission::busy : Omission::unavailable;
}

Examined examine_gpu(const Run& run, const Gpu& gpu) {
    const std::string& subject = gpu.address.text();
    const bool asks_only_for_host_memory = run.options.required == std::vector{Path::host} && run.plan.proofs.empty();
    if (!run.options.selects(gpu) || asks_only_for_host_memory) {
        return Examined::omitted(Kind::gpu, subject, Omission::left_out);
    }
    if (!run.moves_data()) {
        return Examined::checked(Kind::gpu, subject);
    }
    const auto is_on_it = [&](const DeviceRef& device) { return device.gpu == gpu.address; };
    const auto tested = by_transfers(Kind::gpu, subject, run, run.plan.proofs,
                                     [&](const TransferSpec& it) { return is_on_it(it.local); });
    if (tested) {
        return *tested;
    }
    if (std::ranges::count(run.plan.busy, gpu.address, &Gpu::address) > 0) {
        return Examined::omitted(Kind::gpu, subject, Omission::busy);
    }
    // --path can name only paths that this GPU does not have.
    const bool lacks_the_paths = !gpu.has_gpudirect() && requires_gpudirect(run.options);
    return Examined::omitted(Kind::gpu, subject,
                             lacks_the_paths ? Omission::left_out : reason_for_no_transfer(run, is_on_it));
}

void add_gpus(Items& items, const Snapshot& snapshot, const Run& run) {
    const auto gpus = known_gpus(snapshot);
    for (const auto& gpu : gpus) {
        items.push_back(examine_gpu(run, gpu));
    }
    for (const auto* function : snapshot.devices.pci.matching(&PciFunction::is_gpu)) {
        if (!function->is_given_to_vfio() && !snapshot.platform.is_container() &&
            std::ranges::count(gpus, function->address, &Gpu::address) == 0) {
            items.push_back(Examined::omitted(Kind::gpu, function->address.text(), Omission::inaccessible));
        }
    }
}

Examined examine_rail(const Run& run, const RailCondition& rail) {
    const bool is_ignored = rail.is_dead() && run.options.policy.ignores(rail.finding.value());
    if (rail.omission || is_ignored) {
        return Examined::omitted(Kind::rail, rail.label, rail.omission.value_or(Omission::left_out));
    }
    if (rail.is_dead() || !run.moves_data()) {
        return Examined::checked(Kind::rail, rail.label, !rail.is_dead());
    }
    const auto is_on_it = [&](const DeviceRef& device) { return device.label() == rail.label; };
    return by_transfers(Kind::rail, rail.label, run, run.plan.controls,
                        [&](const TransferSpec& it) { return is_on_it(it.local); })
        .value_or(Examined::omitted(Kind::rail, rail.label, reason_for_no_transfer(run, is_on_it)));
}

void add_rails(Items& items, const Facts& facts) {
    std::set<std::string> listed;
    for (const auto& rail : rail_conditions(facts)) {
        items.push_back(examine_rail(facts.run, rail));
        listed.insert(rail.label);
    }
    for (const auto& rail : find_rails(facts.snapshot, {}).ports) {
        if (!listed.contains(rail.port->label())) {
            items.push_back(Examined::omitted(Kind::rail, rail.port->label(), Omission::left_out));
        }
    }
}

void add_health(Items& items, const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    const auto add = [&](const char* subject, bool is_read) {
        items.push_back(is_read ? Examined::checked(Kind::health, subject)
                                : Examined::omitted(Kind::health, subject, Omission::unreadable));
    };
    const auto rails = facts.rails.selected();
    const auto has_counters = [](const RailPort& rail) {
        return !rail.is_up() || (rail.details->counters && !rail.details->counters->empty());
    };
    const auto has_aer = [](const RailPort& rail) { return rail.route.empty() || rail.route.back()->errors; };
    // The oldest snapshots have none of this.
    const bool has_host_state = snapshot.host.has_value();
    add("Xids and adapter health", snapshot.device_events.has_value());
    add("port counters", has_host_state && std::ranges::all_of(rails, has_counters));
    add("PCIe errors", has_host_state && (snapshot.device_events || std::ranges::all_of(rails, has_aer)));
    for (const char* subject : {"firmware", "P_Keys", "UCX, NVSHMEM and Gloo", "IBGDA and GDRCopy", "OFED's build",
                                "Kexec HandOver", "/dev/shm and open files"}) {
        if (!has_host_state) {
            add(subject, false);
        }
    }
}

void add_rates(Items& items, const Snapshot& snapshot, const Run& run) {
    const auto judgements = judge_transfers(snapshot, run);
    std::map<std::string, std::vector<RateStatus>> by_rail;
    for (size_t i = 0; i < judgements.size(); ++i) {
        const TransferSpec& spec = run.transfers[i].spec;
        if (judgements[i].status != RateStatus::not_measured) {
            by_rail[spec.local.label()].push_back(judgements[i].status);
        }
    }
    for (const auto& [rail, statuses] : by_rail) {
        items.push_back(examined_rate(rail, statuses));
    }
}

Transferred transferred_by(const Run& run) {
    const auto& proofs = run.plan.proofs;
    const bool all_proved = !proofs.empty() && std::ranges::all_of(proofs, [&](const TransferSpec& spec) {
        return run.is_proved(spec) || run.has_alternative_path(spec);
    });
    if (run.proves_gpudirect() && (all_proved || requires_gpudirect(run.options))) {
        return Transferred::gpu_memory;
    }
    const bool skipped_a_capable_gpu = std::ranges::any_of(run.plan.busy, &Gpu::has_gpudirect);
    const auto& required = run.options.required;
    const bool proves_required =
        !required.empty() && std::ranges::all_of(required, [&](Path path) { return run.proves(path); });
    return (all_proved && !skipped_a_capable_gpu) || proves_required ? Transferred::host_memory : Transferred::nothing;
}

void add_transfers(Examination& examination, const Run& run) {
    const auto add = [&](std::string_view subject, bool is_proved, Omission otherwise = Omission::unavailable) {
        examination.items.push_back(is_proved ? Examined::checked(Kind::transfer, std::string(subject))
                                              : Examined::omitted(Kind::transfer, std::string(subject), otherwise));
    };
    if (!run.moves_data()) {
        add("any path", false, run.kind == RunKind::offline ? Omission::offline : Omission::passive);
        return;
    }
    examination.transferred = transferred_by(run);
    const bool is_cut_short = run.remote && !run.remote->problem.empty();
    add("any path", examination.transferred != Transferred::nothing && !is_cut_short,
        is_cut_short || std::ranges::any_of(run.transfers, was_not_finished) ? Omission::unfinished
                                                                             : Omission::unavailable);
    for (const Path path : run.options.required) {
        add(name_of(path), run.proves(path));
    }
    if (run.options.requires_gpudirect) {
        add("gpudirect", run.proves_gpudirect());
    }
    for (const auto& gap : filtered(run.gaps(), [](const Gap& it) { return it.cause != Gap::Cause::no_partner; })) {
        add((gap.cause == Gap::Cause::no_data_direct ? "Data Direct on " : "") + gap.device.label(), false);
    }
}

Items examine_machine(const Snapshot& snapshot, const Run& run) {
    const Facts facts = facts_of(snapshot, run);
    Items items;
    add_gpus(items, snapshot, run);
    add_rails(items, facts);
    add_health(items, facts);
    return items;
}

}  // namespace

Examination examine(const Snapshot& snapshot, const Run& run) {
    Examination examination{examine_machine(snapshot, run)};
    if (const Snapshot* remote = run.remote_snapshot(); remote != nullptr && !run.remote.value().is_this_machine) {
        const std::string& host = run.remote.value().host;
        Run remote_run = run.remote_view();
        remote_run.options.policy = run.options.policy.for_host(host);
        examination.add(host, examine_machine(*remote, remote_run));
    }
    add_transfers(examination, run);
    if (run.kind == RunKind::measurement) {
        add_rates(examination.items, snapshot, run);
    } else if (!run.moves_data()) {
        examination.items.push_back(Examined::checked(Kind::operation, "passive check"));
    }
    return examination;
}

}  // namespace peermem
