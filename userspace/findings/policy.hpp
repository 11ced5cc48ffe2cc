#pragma once

// The severity policy. A finding starts with the severity in the catalogue. Rules never set a severity directly: they
// name the circumstances that they found, and the table in policy.cpp gives the effect of each.

#include <span>

#include "os/enum_names.hpp"

namespace peermem {

// The most severe comes first.
enum class Severity { error, warning, info };
constexpr auto names_of(Severity /*tag*/) {
    return std::array{"error", "warning", "info"};
}

enum class Circumstance {
    causes_failure,
    path_required,
    odd_one_out,
    far_too_slow,
    recurring,
    demanded,
    attempted_anyway,
    asked_for,
    not_fatal,
    unconfirmed,
    other_path_works,
    other_module_serves,
    build_postponed,
    permission_missing,
    unused,
    intended,
    undetermined,
};

struct SeverityRule {
    enum class Bound { at_least, at_most };

    Circumstance circumstance;
    Bound bound;
    Severity severity;
    // For the manual.
    const char* description;
};

std::span<const SeverityRule> severity_policy();
Severity adjusted(Severity severity, Circumstance circumstance);

}  // namespace peermem
