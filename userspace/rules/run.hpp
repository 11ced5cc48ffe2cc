#pragma once

#include "rules/modules/loading.hpp"
#include "rules/options.hpp"
#include "transfer/plan.hpp"

namespace peermem {

struct PortCounters {
    struct Change {
        uint64_t before = 0;
        uint64_t after = 0;
    };

    DeviceRef port;
    std::map<std::string, Change> values;

    [[nodiscard]] bool link_went_down() const;
};

// The other machine of a transfer.
struct RemoteMachine {
    std::string host;
    // Absent if its agent never greeted.
    std::optional<Snapshot> snapshot{};
    std::string version{};
    CheckOptions options{};
    std::vector<Gpu> busy{};
    std::vector<PortCounters> counters{};
    // Why its agent was given up, or empty.
    std::string problem{};
    // HOST has turned out to be this machine.
    bool is_this_machine = false;
};

enum class RunKind {
    // A snapshot or a copied tree, which can prove nothing.
    offline,
    // Passive, by sysfs alone, and of every device whether this process may open it or not.
    whole_node,
    passive,
    // The default check: it may load the module, and makes a quick transfer for each GPU.
    check,
    // A quick transfer on every rail and path, as before the rounds of a cluster.
    quick_transfer,
    measurement,
};

// What a check or a transfer did. The snapshot that goes with it shows the machine during the transfers.
struct Run : Execution {
    Run(RunKind its_kind, CheckOptions its_options) : kind(its_kind), options(std::move(its_options)) {}

    RunKind kind;
    CheckOptions options;
    bool wanted_to_load = false;
    std::vector<ModuleChange> loads;

    // Set if we took back our own load.
    std::optional<ModuleChange> unload;
    std::vector<PortCounters> counters;
    std::optional<RemoteMachine> remote;
    // The GPUs and ports are those of the remote machine, which has options of its own.
    bool is_remote_view = false;

    [[nodiscard]] bool moves_data() const { return kind >= RunKind::check; }
    // These runs test the paths that the options name, and load no module.
    [[nodiscard]] bool is_transfer_command() const { return kind >= RunKind::quick_transfer; }
    [[nodiscard]] const ModuleChange* successful_load() const;
    [[nodiscard]] const Snapshot* remote_snapshot() const {
        return remote && remote->snapshot ? &*remote->snapshot : nullptr;
    }

    // This GPUDirect path is only unavailable, and another one is proved in its place.
    [[nodiscard]] bool has_alternative_path(const TransferSpec& spec) const;
    // It was tried, and was nowhere unavailable.
    [[nodiscard]] bool has_path(Path path) const;
    // At least one transfer was planned on `path`, and all of them were proved.
    [[nodiscard]] bool proves(Path path) const;
    // The same by either path, pair by pair.
    [[nodiscard]] bool proves_gpudirect() const;
    [[nodiscard]] bool covers_every_gpu() const;
    // Some transfer had both ends on one port, and so did not use the cable.
    [[nodiscard]] bool has_loopback() const;
    // The port at either end of the transfer lost its link during the run.
    [[nodiscard]] bool link_went_down(const TransferSpec& spec) const;
    // From the remote machine's side. Faults in the network are still reported by this one.
    [[nodiscard]] Run remote_view() const;
    // To be called once the counters have been read again. When a failure is examined, its link may be back already.
    void attribute_to_lost_links();
};

}  // namespace peermem
