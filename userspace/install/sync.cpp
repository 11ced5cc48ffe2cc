#include "install/sync.hpp"

#include <fmt/core.h>
#include <lzma.h>
#include <sys/stat.h>

#include <algorithm>

#include "install/dkms.hpp"
#include "machine/host/platform.hpp"
#include "machine/modules/module_file.hpp"
#include "machine/modules/module_index.hpp"
#include "os/child.hpp"
#include "os/error.hpp"
#include "os/files.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/disk.hpp"
#include "rules/modules/module_fit.hpp"

namespace peermem {
namespace {

// A checksum is enough: only root can write these files, so nobody forges a collision.
class Checksum {
public:
    void add(std::string_view bytes) {
        state_ = lzma_crc64(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), state_);
    }
    [[nodiscard]] std::string text() const { return fmt::format("{:016x}", state_); }

private:
    uint64_t state_ = 0;
};

void add_files_under(const fs::path& directory, std::vector<fs::path>& files) {
    const auto first = static_cast<ptrdiff_t>(files.size());
    std::error_code error;
    for (fs::recursive_directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
        if (entry->is_regular_file()) {
            files.push_back(entry->path());
        }
    }
    std::sort(files.begin() + first, files.end());
}

std::vector<fs::path> build_inputs(const std::string& kernel, const ModuleIndex& index) {
    std::vector<fs::path> files = gpu_headers("/");
    files.insert(files.end(),
                 {index.rdma_provider.value_or(""), index.gpu_provider.value_or(""), kernel_symvers("/", kernel)});
    add_files_under(our_source_directory("/"), files);
    return files;
}

// The stamp changes whenever a relevant file is touched, added or removed. Computing it opens no module.
std::string stamp_of(const std::string& kernel) {
    const ModuleIndex index = read_module_index("/", kernel);
    auto files = build_inputs(kernel, index);
    files.push_back(index.ours.value_or(""));
    // A build that failed for lack of a tool is tried again once the tool is installed.
    for (const auto& name : list_directory("/usr/bin")) {
        if (name.starts_with("gcc") || name.starts_with("clang") || name == "make") {
            files.push_back("/usr/bin/" + name);
        }
    }
    files.emplace_back("/usr/sbin/dkms");
    // No module is built while an operator runs a driver.
    files.insert(files.end(), {fs::path("/") / gpu_operator_mark, fs::path("/") / network_operator_mark});

    Checksum sum;
    for (const auto& file : files) {
        if (struct stat status{}; stat(file.c_str(), &status) == 0) {
            sum.add(fmt::format("{} {} {} {}.{}\n", file.string(), status.st_ino, status.st_size, status.st_ctim.tv_sec,
                                status.st_ctim.tv_nsec));
        }
    }
    return sum.text();
}

// The fingerprint changes only with the content of the build's inputs. Symbol CRCs are not enough: some kernels have
// none, and a kernel can be replaced under the same name.
std::string fingerprint_of(const std::string& kernel) {
    Checksum sum;
    for (const auto& file : build_inputs(kernel, read_module_index("/", kernel))) {
        if (path_exists(file)) {
            sum.add(file.string());
            sum.add(read_file(file, max_module_bytes));
        }
    }
    return sum.text();
}

void store(const std::string& kernel, const SyncRecord& record) {
    replace_file(sync_records_directory("/") / kernel, sync_record_text(record));
}

KernelSync decide(const ModuleTree& tree, const std::optional<std::string>& gb10) {
    const SyncAction drop = tree.ours ? SyncAction::remove : SyncAction::none;
    if (gb10) {
        return {tree.kernel, drop, BuildState::unsupported, false, {Finding(Id::gpudirect_unsupported, *gb10)}};
    }
    if (Findings operators = operator_findings(read_system_kind("/", {})); !operators.empty()) {
        return {tree.kernel, SyncAction::none, BuildState::waiting, false, std::move(operators)};
    }
    Findings obstacles = given(Circumstance::build_postponed, build_obstacles(tree));
    if (obstacles.empty() && !tree.has_our_source) {
        obstacles.push_back(source_missing(tree.kernel));
    }
    const bool usable = ours_may_be_compatible(tree);
    if (!obstacles.empty()) {
        // Keep a module that is still compatible.
        return {tree.kernel, usable ? SyncAction::none : drop, usable ? BuildState::built : BuildState::waiting, false,
                obstacles};
    }
    // Without the driver's header, a rebuild could fail after it has removed a compatible module.
    const bool current = usable && (is_gpu_interface_unknown(tree) ||
                                    (tree.last_sync && tree.last_sync->fingerprint == fingerprint_of(tree.kernel)));
    return {tree.kernel, current ? SyncAction::none : SyncAction::build, BuildState::built};
}

SyncRecord build(const ModuleTree& tree, const Deadline& deadline) {
    SyncRecord record{BuildState::built, "", fingerprint_of(tree.kernel), provider_ids(tree), {}};
    record.log = dkms_rebuild(tree.kernel, deadline);
    // DKMS can report success and install nothing.
    if (record.log.empty() && !ours_may_be_compatible(read_module_tree("/", tree.kernel))) {
        record.log = {"DKMS reported success, but no module that matches the installed drivers was installed"};
    }
    if (!record.log.empty()) {
        record = {BuildState::failed, "", "", {}, record.log};
    }
    return record;
}

void store_as_current(const std::string& kernel, SyncRecord record, const Deadline& deadline) {
    // A build that ran out of time is tried again.
    record.stamp = deadline.expired() ? "" : stamp_of(kernel);
    store(kernel, record);
}

// Runs in a child process that, like DKMS, survives Ctrl-C, so that the result is always recorded.
SyncRecord change_module(const KernelSync& outcome, const ModuleTree& tree, const Deadline& deadline) {
    // If both processes are killed after this point, the next run finds this record and starts again.
    store(tree.kernel, SyncRecord());
    Child child([&] {
        if (outcome.action == SyncAction::build) {
            store_as_current(tree.kernel, build(tree, deadline), deadline);
        } else {
            const auto failure = dkms_remove(tree.kernel, deadline);
            store_as_current(tree.kernel, {failure.empty() ? outcome.state : BuildState::failed, "", "", {}, failure},
                             deadline);
        }
        return 0;
    });
    // The child enforces the deadline itself.
    const auto exit_status = child.wait(Deadline(deadline.remaining() + std::chrono::seconds(30)));
    const auto record = read_sync_record("/", tree.kernel);
    if (!exit_status || !exit_status->succeeded() || !record) {
        throw Error(ExitCode::unproven, "updating the module for " + tree.kernel + " did not finish: " + child.output(),
                    "fix that, then run the command again");
    }
    return *record;
}

void apply_action(KernelSync& outcome, const ModuleTree& tree, const Deadline& deadline) {
    if (outcome.action == SyncAction::none) {
        SyncRecord record = tree.last_sync.value_or(SyncRecord());
        record.state = outcome.state;
        record.log.clear();
        store_as_current(tree.kernel, record, deadline);
    } else if (const SyncRecord record = change_module(outcome, tree, deadline); record.state == BuildState::failed) {
        outcome.state = BuildState::failed;
        Finding cause = build_failed(tree, record);
        outcome.findings.push_back(cause.given(Circumstance::build_postponed, cause.id == Id::gpu_header_missing));
    }
}

KernelSync sync_kernel(const std::string& kernel, const SyncOptions& options, const Deadline& deadline) {
    if (const auto last = read_sync_record("/", kernel);
        last && (options.automatic || last->state == BuildState::built) && last->stamp == stamp_of(kernel)) {
        return {kernel, SyncAction::none, last->state, true};
    }
    const ModuleTree tree = read_module_tree("/", kernel);
    KernelSync outcome = decide(tree, find_gb10("/"));
    if (options.dry_run) {
        return outcome;
    }
    if (outcome.action == SyncAction::build && options.before_build) {
        options.before_build(kernel);
    }
    apply_action(outcome, tree, deadline);
    return outcome;
}

}  // namespace

Fd take_sync_lock(const Deadline& deadline) {
    return take_lock(sync_records_directory("/").parent_path() / "sync.lock", "sync", deadline);
}

std::vector<KernelSync> sync_kernels(const SyncOptions& options, const Deadline& deadline) {
    umask(022);
    const Fd lock = options.dry_run ? Fd() : take_sync_lock(deadline);
    const auto kernels = installed_kernels("/");
    std::vector<KernelSync> outcomes;
    // Start with the newest kernel, which boots next, in case time runs out.
    for (auto kernel = kernels.rbegin(); kernel != kernels.rend(); ++kernel) {
        if (deadline.expired()) {
            throw out_of_time("before " + *kernel);
        }
        if (options.only_kernel.empty() || options.only_kernel == *kernel) {
            outcomes.push_back(sync_kernel(*kernel, options, deadline));
        }
    }
    for (const auto& name :
         options.dry_run ? std::vector<std::string>() : list_directory(sync_records_directory("/"))) {
        if (!contains(kernels, name)) {
            fs::remove(sync_records_directory("/") / name);
        }
    }
    release_lock(lock);
    return outcomes;
}

}  // namespace peermem
