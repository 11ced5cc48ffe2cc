#pragma once

// Findings that report the same thing become one. The more severe one gives the text, or else the earlier one, and the
// result has the evidence, the hosts and the scopes of both.

#include <span>

#include "findings/finding.hpp"

namespace peermem {

// What two findings must have in common, from the least to the most.
enum class Sameness {
    id,
    // Also the subject, or else the later one's subject is a device in the earlier one's scope, or a port of it.
    device,
    subject,
    // Also the summary and the cause.
    statement,
    // Also the severity.
    statement_and_severity,
};

// Null if there is none.
Finding* find_same(std::span<Finding> findings, const Finding& finding, Sameness sameness);
// Returns the finding that it has become, or has become part of.
Finding& merge(Findings& findings, Finding finding, Sameness sameness);
Findings merged(Findings findings, Sameness sameness);
// For findings from a second source. They are compared with the first source's, and not with each other.
void merge_source(Findings& findings, Findings more, Sameness sameness);

}  // namespace peermem
