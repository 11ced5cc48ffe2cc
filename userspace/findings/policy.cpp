#include "findings/policy.hpp"

#include <algorithm>

namespace peermem {
namespace {

using enum Circumstance;
using enum Severity;
using enum SeverityRule::Bound;

constexpr SeverityRule policy[]{
    {causes_failure, at_least, error, "A program or a transfer failed because of it, or is certain to fail."},
    {path_required, at_least, error, "It prevented the proof of a path that `--require` or `--path` names."},
    {odd_one_out, at_least, error, "Comparable rails or nodes perform much better, so this one slows a job down."},
    {far_too_slow, at_least, error, "A measured rate is under half of its ceiling, or of the rate of its peers."},
    {recurring, at_least, error, "It happens so often that a long job will meet it."},
    {demanded, at_least, error, "`--expect` or `--escalate` names the finding."},
    {attempted_anyway, at_least, warning, "Someone tried to use a feature that the platform does not have."},
    {asked_for, at_least, warning, "Only some jobs need the feature, and a setting of this one asks for it."},
    {not_fatal, at_most, warning, "Jobs can still run, though more slowly or on fewer devices."},
    {unconfirmed, at_most, warning, "The evidence is old or partial, and does not show that a job is affected."},
    {other_path_works, at_most, warning, "One GPUDirect path is unavailable, but the other one is available."},
    {other_module_serves, at_most, warning, "A module file is faulty, but another module is loaded or would load."},
    {build_postponed, at_most, warning, "`sync` cannot build yet, and builds when the missing package is installed."},
    {permission_missing, at_most, warning, "This process lacks a permission; the machine is not at fault."},
    {unused, at_most, info, "It concerns a port, a module, a limit or a setting that nothing depends on here."},
    {intended, at_most, info, "It is normal for this kind of machine, or it was configured on purpose."},
    {undetermined, at_most, info, "The input does not show whether it is a fault."},
};

constexpr bool is_in_enum_order() {
    size_t index = 0;
    return std::ranges::all_of(
        policy, [&](const SeverityRule& rule) { return static_cast<size_t>(rule.circumstance) == index++; });
}
static_assert(is_in_enum_order() && policy[std::size(policy) - 1].circumstance == undetermined);

}  // namespace

std::span<const SeverityRule> severity_policy() {
    return policy;
}

Severity adjusted(Severity severity, Circumstance circumstance) {
    const SeverityRule& rule = severity_policy()[static_cast<size_t>(circumstance)];
    return rule.bound == at_least ? std::min(severity, rule.severity) : std::max(severity, rule.severity);
}

}  // namespace peermem
