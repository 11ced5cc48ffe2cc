#pragma once

// What a command returns. report/ turns it into rows.

#include <variant>

#include "cluster/diagnosis.hpp"
#include "explain/explain.hpp"
#include "install/sync.hpp"
#include "nccl/job.hpp"

namespace peermem {

struct CheckDetails {
    Snapshot snapshot;
    Run run;
    // It was read from a snapshot or a copied tree.
    bool offline = false;
};

// What `topo` and `explain` found. A log may have no PCI tree in it.
struct Topology {
    std::vector<NamedSnapshot> machines;
    CheckOptions options;
    bool draws_tree = true;
};

// Several snapshots, compared.
struct Fleet {
    std::vector<Member> members;
    // For each of them, the name of its machine, unless that was redacted.
    std::vector<std::string> host_names;
};

// What a command did, in one line.
struct Statement {
    std::string text;
};

struct Change {
    std::string description;
    bool done = false;
};

struct CommandResult {
    Diagnosis diagnosis;
    std::variant<Statement, CheckDetails, Topology, ModuleTree, std::vector<KernelSync>, ClusterRun, Fleet> details;
    // Only `fix` has these.
    std::optional<std::vector<Change>> changes{};
    // Only `nccl` and `cluster --nccl` have this.
    std::optional<NcclJob> nccl{};
};

}  // namespace peermem
