#include "commands/steps/observe.hpp"

#include <unistd.h>

#include "input/walker.hpp"
#include "machine/snapshot_file.hpp"
#include "os/error.hpp"
#include "os/resources.hpp"
#include "os/text.hpp"
#include "topology/rail_history.hpp"

namespace peermem {
namespace {

// With a lower limit, files that cannot be opened would be mistaken for missing devices and libraries.
constexpr uint64_t min_open_files = 32;

Snapshot read_tree(const fs::path& root, const Deadline& deadline, View view = View::own) {
    if (const uint64_t limit = open_files_limit(); limit < min_open_files) {
        throw Error(ExitCode::unproven,
                    "the limit on open files is " + std::to_string(limit) + ", which is too low to examine a machine",
                    "raise it with: ulimit -n 1024");
    }
    if (!is_live(root) && list_directory(root / "sys").empty()) {
        throw Error(ExitCode::usage, root.string() + " has no sys directory",
                    "give a directory with copies of a machine's /sys, /proc and /lib/modules");
    }
    try {
        return read_snapshot(root, deadline, view);
    } catch (const Malformed& error) {
        throw Error(
            is_live(root) ? ExitCode::unproven : ExitCode::usage,
            (root / "sys").string() + " cannot be used: " + error.what(),
            is_live(root) ? "look for driver errors with: sudo dmesg" : "copy it again, preserving symbolic links");
    }
}

// The snapshot keeps the earlier history, since the rules compare it with the present.
Snapshot remembered(Snapshot snapshot) {
    if (geteuid() == 0 && !snapshot.platform.is_container() && !snapshot.devices.timed_out) {
        if (const History history = updated_history(snapshot); !history.empty()) {
            store_history("/", history);
        }
    }
    return snapshot;
}

Snapshot probed(Snapshot snapshot, WorkerLink& worker, BusyGpuCheck busy_check, const Deadline& deadline) {
    snapshot.ports = worker.enumerate_ports(deadline);
    if (snapshot.ports.state == ProbeState::answered) {
        // Busy GPUs matter even without an RDMA port, since NCCL then runs over TCP.
        snapshot.gpus = worker.enumerate_gpus(busy_check != BusyGpuCheck::skip, deadline);
    }
    // Starting CUDA can load the GPU driver.
    refresh_running_kernel("/", snapshot);
    return snapshot;
}

}  // namespace

Snapshot observe_for_check(WorkerLink& worker, const CheckOptions& options, const Deadline& deadline) {
    Snapshot snapshot = read_tree("/", deadline);
    const bool counts_users = !options.passive && options.skips_busy_gpus();
    return probed(options.updates_history ? remembered(std::move(snapshot)) : std::move(snapshot), worker,
                  counts_users ? BusyGpuCheck::run : BusyGpuCheck::skip, deadline);
}

Snapshot observe_live(BusyGpuCheck busy_check, const Deadline& deadline) {
    WorkerLink worker(WorkerLink::installed_worker());
    return probed(read_tree("/", deadline), worker, busy_check, deadline);
}

Snapshot observe_whole_node(const Deadline& deadline) {
    return remembered(read_tree("/", deadline, View::whole_node));
}

bool is_snapshot(std::string_view text) {
    return trim(text).starts_with('{');
}

Snapshot snapshot_in(const std::string& name, std::string_view text) {
    try {
        if (!is_snapshot(text)) {
            throw Malformed(trim(text).empty() ? "it is empty" : "it is not a snapshot");
        }
        return parse_snapshot(text);
    } catch (const Malformed& error) {
        throw Error(ExitCode::usage, name + " cannot be used: " + error.what(),
                    "take one with peermem-check snapshot; for the output of lspci, use peermem-check explain");
    }
}

Snapshot observe(const Source& source, const Deadline& deadline) {
    if (source.file) {
        return snapshot_in(*source.file, read_text_file(*source.file, max_snapshot_bytes, deadline));
    }
    return source.root ? read_tree(fs::canonical(*source.root), deadline) : observe_live(BusyGpuCheck::skip, deadline);
}

void check_selection(const Snapshot& snapshot, const CheckOptions& options) {
    if (const auto absent = absent_devices(snapshot, options); !absent.empty()) {
        throw Error(ExitCode::usage, "there is no " + absent[0].description(),
                    absent[0].is_gpu
                        ? "give an ordinal or a PCI address, such as " + known_gpus(snapshot)[0].address.text()
                        : "give a name from /sys/class/infiniband, such as " + snapshot.devices.rdma[0].name);
    }
}

}  // namespace peermem
