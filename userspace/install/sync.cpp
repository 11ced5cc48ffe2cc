#include "install/sync.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "install/dkms.hpp"
#include "install/fingerprint.hpp"
#include "machine/devices.hpp"
#include "machine/module_index.hpp"
#include "os/error.hpp"
#include "os/handle.hpp"
#include "rules/build_plan.hpp"
#include "rules/disk.hpp"
#include "rules/hardware.hpp"
#include "rules/module_fit.hpp"

namespace peermem {
namespace {

using namespace std::chrono_literals;

// DKMS inherits the descriptor, so a build that outlives a killed sync still keeps others out.
Fd take_lock(const Deadline& deadline) {
    const fs::path folder = sync_records_folder("/");
    fs::create_directories(folder);
    // Not readable by others, who could otherwise hold it and stall apt.
    Fd lock(open((folder.parent_path() / "sync.lock").c_str(), O_RDWR | O_CREAT, 0600));
    if (!lock) {
        throw_errno("the lock in " + folder.parent_path().string());
    }
    while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) {
            throw_errno("flock");
        }
        if (deadline.expired()) {
            throw Error(ExitCode::unproven, "another sync is still running", "wait for it, then run this again");
        }
        std::this_thread::sleep_for(50ms);
    }
    return lock;
}

void store(const std::string& kernel, const SyncRecord& record) {
    replace_file(sync_records_folder("/") / kernel, sync_record_text(record));
}

KernelSync decide(const ModuleTree& tree, const std::vector<PciGpu>& gpus) {
    const SyncAction drop = tree.ours ? SyncAction::remove : SyncAction::none;
    if (is_gb10_machine(gpus)) {
        return {tree.kernel, drop, BuildState::unsupported, false, {gb10_has_no_gpudirect(gpus[0].address.text())}};
    }
    Findings obstacles = at_most(Severity::warning, build_obstacles(tree));
    if (obstacles.empty() && !tree.has_our_source) {
        obstacles.push_back(source_missing(tree.kernel));
    }
    const bool usable = is_usable(tree, tree.ours);
    if (!obstacles.empty()) {
        // A module that still fits is better than none.
        return {tree.kernel, usable ? SyncAction::none : drop, usable ? BuildState::built : BuildState::waiting, false,
                obstacles};
    }
    const bool current = usable && tree.last_sync && tree.last_sync->fingerprint == fingerprint_of(tree.kernel);
    return {tree.kernel, current ? SyncAction::none : SyncAction::build, BuildState::built};
}

SyncRecord build(const ModuleTree& tree, const Deadline& deadline) {
    SyncRecord record{BuildState::built, "", fingerprint_of(tree.kernel), provider_ids(tree), {}};
    record.log = dkms_rebuild(tree.kernel, deadline);
    // DKMS can report success and install nothing.
    if (const ModuleTree after = read_module_tree("/", tree.kernel);
        record.log.empty() && !is_usable(after, after.ours)) {
        record.log = {"DKMS reported success, but no module that fits the providers is installed"};
    }
    if (!record.log.empty()) {
        record = {BuildState::failed, "", "", {}, record.log};
    }
    return record;
}

void carry_out(KernelSync& outcome, const ModuleTree& tree, const Deadline& deadline) {
    SyncRecord record = tree.last_sync.value_or(SyncRecord());
    if (outcome.action == SyncAction::none) {
        record.state = outcome.state;
        record.log.clear();
    } else {
        // Whenever we are killed from here on, the next run finds this and starts over.
        store(tree.kernel, SyncRecord());
        if (outcome.action == SyncAction::build) {
            record = build(tree, deadline);
        } else {
            const auto failure = dkms_remove(tree.kernel, deadline);
            record = {failure.empty() ? outcome.state : BuildState::failed, "", "", {}, failure};
        }
    }
    // A build that ran out of time has not had its try.
    record.stamp = deadline.expired() ? "" : stamp_of(tree.kernel);
    store(tree.kernel, record);
    outcome.state = record.state;
    if (record.state == BuildState::failed) {
        outcome.findings.push_back(build_failed(tree.kernel, record));
    }
}

KernelSync sync_kernel(const std::string& kernel, const SyncOptions& options, const Deadline& deadline) {
    if (const auto last = read_sync_record("/", kernel);
        last && (options.automatic || last->state == BuildState::built) && last->stamp == stamp_of(kernel)) {
        return {kernel, SyncAction::none, last->state, true};
    }
    const ModuleTree tree = read_module_tree("/", kernel);
    KernelSync outcome = decide(tree, read_gpus("/"));
    if (options.dry_run) {
        return outcome;
    }
    if (outcome.action == SyncAction::build && options.before_build) {
        options.before_build(kernel);
    }
    carry_out(outcome, tree, deadline);
    return outcome;
}

}  // namespace

std::vector<KernelSync> sync_kernels(const SyncOptions& options, const Deadline& deadline) {
    umask(022);
    const Fd lock = options.dry_run ? Fd() : take_lock(deadline);
    const auto kernels = installed_kernels("/");
    std::vector<KernelSync> outcomes;
    // Newest first: should time run out, that is the one that boots next.
    for (auto kernel = kernels.rbegin(); kernel != kernels.rend(); ++kernel) {
        if (deadline.expired()) {
            throw Error(ExitCode::unproven, "the time ran out before " + *kernel,
                        "run it again with a longer --timeout");
        }
        outcomes.push_back(sync_kernel(*kernel, options, deadline));
    }
    for (const auto& name : options.dry_run ? std::vector<std::string>() : list_folder(sync_records_folder("/"))) {
        if (std::count(kernels.begin(), kernels.end(), name) == 0) {
            fs::remove(sync_records_folder("/") / name);
        }
    }
    return outcomes;
}

}  // namespace peermem
