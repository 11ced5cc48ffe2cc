#pragma once

#include <variant>

#include "install/sync.hpp"
#include "rules/verdict.hpp"

namespace peermem {

struct CheckDetails {
    Snapshot snapshot;
    Run run;
};

// What `load` and `unload` did, in one line.
struct Outcome {
    std::string text;
};

struct Report {
    Judgement judgement;
    std::variant<Outcome, CheckDetails, ModuleTree, std::vector<KernelSync>> details;
};

std::string to_text(const Report& report);
std::string to_json(const Report& report);
std::string to_json(const Error& error);

std::string to_text(const Findings& findings);
// Text from files, the kernel and drivers stays text: anything but printable ASCII is escaped.
std::string printable(std::string_view text);

}  // namespace peermem
