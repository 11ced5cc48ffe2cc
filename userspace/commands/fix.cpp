#include <fmt/core.h>

#include "commands/steps/changes.hpp"
#include "link/added_text.hpp"
#include "repair/repair_plan.hpp"
#include "repair/repairs.hpp"
#include "rules/table.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

using Changes = std::vector<Change>;

constexpr auto check_limit = 120s;

void refuse_for(const std::optional<std::string>& reason) {
    if (reason) {
        throw Error(ExitCode::usage, "ACS will not be changed: " + *reason,
                    "nothing was changed; see peermem-check topo");
    }
}

Changes describe(const Snapshot& snapshot, const Repairs& repairs) {
    Changes changes;
    for (const auto& address : repairs.bridges) {
        const uint16_t control = snapshot.devices.pci.find(address)->acs_control;
        changes.push_back({fmt::format("change ACSCtl of {} from 0x{:04x} to 0x{:04x} until the next boot{}",
                                       address.text(), control, control & ~acs::redirects,
                                       address == repairs.bridges.back()
                                           ? "; this weakens isolation, as the devices below these bridges can then "
                                             "reach each other without the IOMMU"
                                           : "")});
    }
    if (repairs.lift_memlock) {
        changes.push_back(
            {"write " + memlock_drop_in("/").string() + ", which removes the limit on locked memory for new logins"});
    }
    if (repairs.rebuild) {
        changes.push_back({"build our module for " + snapshot.running.release + " with DKMS"});
    }
    if (repairs.load) {
        changes.push_back({"load the peer-memory module, and unload ours again unless the path is proved"});
    }
    return changes;
}

// Applies the repairs in the order in which describe() lists them.
CommandResult apply(const Snapshot& snapshot, const Repairs& repairs, Changes changes, const Deadline& deadline) {
    Repairer repairer("/", deadline);
    auto next = changes.begin();
    if (!repairs.bridges.empty()) {
        // A job may have started while we waited for the answer.
        refuse_for(reason_to_keep_acs(observe_live(BusyGpuCheck::run, deadline.at_most(check_limit))));
    }
    for (const auto& bridge : repairs.bridges) {
        repairer.clear_acs(bridge);
        (next++)->done = true;
    }
    if (repairs.lift_memlock) {
        repairer.lift_memlock();
        (next++)->done = true;
    }
    if (repairs.rebuild) {
        (next++)->done = !has_error(repairer.rebuild(snapshot.running.release));
    }
    if (repairs.load) {
        repairer.expect_load();
    }
    CheckOptions again;
    again.load = repairs.load;
    again.updates_history = false;
    CommandResult result = check_command(again, deadline.at_most(check_limit));
    if (const Run& run = std::get<CheckDetails>(result.details).run; repairs.load) {
        next->done = run.successful_load() != nullptr && !(run.unload && run.unload->succeeded());
        if (!next->done) {
            repairer.nothing_was_loaded();
        }
    }
    result.changes = std::move(changes);
    return result;
}

CommandResult undo(const FixOptions& options, const Deadline& deadline) {
    const auto steps = UndoRecord::read("/");
    Changes changes = mapped(steps, [](const auto& step) { return Change{describe_undoing(step)}; });
    std::ranges::reverse(changes);
    const auto unrecorded = unrecorded_additions(steps);
    if (changes.empty() && !unrecorded.empty()) {
        return undo_result({.left = unrecorded}, "");
    }
    if (!agreed(changes, options, deadline)) {
        return {diagnose_operation("fix", {}), Statement{"Nothing was undone."}, changes};
    }
    Repairer repairer("/", deadline);
    if (repairer.has_live_acs_step()) {
        refuse_for(reason_gpus_may_be_in_use(observe_live(BusyGpuCheck::run, deadline.at_most(check_limit))));
    }
    const auto [done, left] = repairer.undo();
    return undo_result({done, concatenated({left, unrecorded})}, "Nothing is left to undo.");
}

}  // namespace

CommandResult fix_command(const FixOptions& options, const Deadline& deadline) {
    if (!options.dry_run && geteuid() != 0) {
        throw needs_root("fix");
    }
    if (options.undo) {
        return undo(options, deadline);
    }
    Snapshot snapshot =
        observe_live(options.acs ? BusyGpuCheck::run : BusyGpuCheck::skip, deadline.at_most(check_limit));
    if (options.acs) {
        refuse_for(reason_to_keep_acs(snapshot));
    }
    Run run(RunKind::passive, {});
    Diagnosis diagnosis = diagnose(snapshot, run);
    Repairs repairs = plan_repairs(snapshot, diagnosis.findings);
    if (!options.acs) {
        repairs.bridges.clear();
    }
    Changes changes = describe(snapshot, repairs);
    if (agreed(changes, options, deadline)) {
        return apply(snapshot, repairs, std::move(changes), deadline);
    }
    return {std::move(diagnosis), CheckDetails{std::move(snapshot), std::move(run)}, std::move(changes)};
}

}  // namespace peermem
