#pragma once

#include <string>
#include <vector>

namespace peermem {

// A part of the system that a finding concerns. A cause explains only the findings whose scope it covers.
struct Scope {
    enum class Kind {
        machine,
        all_gpus,
        all_adapters,
        // The name is a PCI address, an RDMA device, a kernel release, a module or its file, or a variable.
        pci_function,
        adapter,
        kernel,
        module,
        variable,
        // The name is the run's number in a log.
        logged_run,
        // The build of a program, in a log.
        build,
        // The network between the nodes of a cluster, which no machine's scope covers.
        fabric,
        // For a finding that explains no other, such as an error that a link has corrected.
        isolated,
    };

    Kind kind = Kind::machine;
    std::string name{};
    // Empty for this machine.
    std::string host{};

    [[nodiscard]] bool covers(const Scope& other) const {
        return kind == Kind::machine ? host == other.host && other.kind != Kind::fabric
                                     : kind != Kind::isolated && *this == other;
    }
    bool operator==(const Scope&) const = default;
};

using Scopes = std::vector<Scope>;

}  // namespace peermem
