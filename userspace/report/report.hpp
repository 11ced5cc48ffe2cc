#pragma once

#include <variant>

#include "cluster/diagnosis.hpp"
#include "install/sync.hpp"
#include "report/layout.hpp"

namespace peermem {

struct CheckDetails {
    Snapshot snapshot;
    Run run;
    // It was judged from a snapshot or a copied tree.
    bool offline = false;
};

// The PCIe trees of one or more machines, each with the name of its file, if it has one.
struct Topology {
    struct Machine {
        std::string name;
        Snapshot snapshot;
    };

    std::vector<Machine> machines;
    CheckOptions options;
    bool with_tree = true;
    // The closing line of a report that has no machine.
    std::string outcome{};
};

// What a command did, in one line.
struct Statement {
    std::string text;
};

struct Change {
    std::string description;
    bool done = false;
};

struct Report {
    Diagnosis diagnosis;
    std::variant<Statement, CheckDetails, Topology, ModuleTree, std::vector<KernelSync>, ClusterRun> details;
    // Only `fix` has these.
    std::optional<std::vector<Change>> changes{};
};

enum class Format { text, json, markdown, prometheus };
constexpr auto names_of(Format /*tag*/) {
    return std::array{"text", "json", "markdown", "prometheus"};
}

std::string to_text(const Report& report);
std::string to_json(const Report& report);
std::string to_markdown(const Report& report);
// For posting in public.
std::string to_redacted_markdown(Report report);
std::string to_prometheus(const Report& report);

std::string to_json(const Error& error);
std::string to_prometheus(const Error& error);

std::string to_text(const Findings& findings);
// All that stands above the findings.
std::string details_text(const Report& report);
// The verdict and the next step, for the commands that have them.
std::string closing_text(const Report& report);

}  // namespace peermem
