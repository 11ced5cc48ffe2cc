#pragma once

// Getting a Snapshot, from this machine or from a copy. Everything here throws Error.

#include "protocol/worker_link.hpp"
#include "rules/run.hpp"

namespace peermem {

// Where to read the machine from. If neither member is set, the source is the running machine.
struct Source {
    std::optional<std::string> file;
    std::optional<fs::path> root;

    [[nodiscard]] bool is_offline() const { return file || root; }
};

// Whether to count the processes on each GPU, which takes time.
enum class BusyGpuCheck { skip, run };

// Run as root, this also updates the machine's history, unless the options say otherwise.
Snapshot observe_for_check(WorkerLink& worker, const CheckOptions& options, const Deadline& deadline);
Snapshot observe_live(BusyGpuCheck busy_check, const Deadline& deadline);
// Starts no worker.
Snapshot observe_whole_node(const Deadline& deadline);
Snapshot observe(const Source& source, const Deadline& deadline);

bool is_snapshot(std::string_view text);
Snapshot snapshot_in(const std::string& name, std::string_view text);

// Refuses a --gpu or --nic that the machine does not have.
void check_selection(const Snapshot& snapshot, const CheckOptions& options);

}  // namespace peermem
