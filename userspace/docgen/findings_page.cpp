#include <fmt/core.h>

#include "docgen/docgen.hpp"
#include "findings/catalogue.hpp"
#include "findings/examination.hpp"

namespace peermem {
namespace {

constexpr const char* introduction = R"(# Findings

<!-- Generated from userspace/findings/ by `make docs`. -->

A finding has an id, a severity, a subject, evidence, and remedies that say who must act. The root cause comes
first, and its effects are listed under it. An id never changes its meaning. The subject of a finding about
another machine starts with `HOST:`. [`explain`](explain.md) reports most of these findings from logs too.
`peermem-check help FINDING-ID` prints a finding's entry on the terminal.

## Severity

Each finding below has its usual severity. A cause is at least as severe as its effects. Apart from that, only
these circumstances change it:

| Circumstance | Severity |
|---|---|
)";

constexpr const char* omissions_heading = R"(
## What was not examined

A pass needs more than the absence of errors. Each command [lists what it examined](check.md#what-a-pass-means), and
gives one of these reasons for anything that it did not:

| Reason | Meaning | Allows a pass |
|---|---|---|
)";

}  // namespace

std::string findings_page() {
    std::string page = introduction;
    for (const auto& rule : severity_policy()) {
        page +=
            fmt::format("| {} | {} {} |\n", rule.description,
                        rule.bound == SeverityRule::Bound::at_least ? "At least" : "At most", name_of(rule.severity));
    }
    page += omissions_heading;
    for (const auto& rule : omission_rules()) {
        page += fmt::format("| `{}` | {} | {} |\n", name_of(rule.omission), rule.description,
                            rule.allows_a_pass ? "Yes" : "No");
    }
    for (const char* area : names_of(Area{})) {
        page += fmt::format("\n## {}\n", area);
        for (const char* name : names_of(Id{})) {
            if (const Id id = from_name<Id>(name).value(); name_of(catalogue_entry(id).area) == area) {
                page += "\n" + finding_manual(id, Page(), Markup::markdown);
            }
        }
    }
    return page;
}

}  // namespace peermem
