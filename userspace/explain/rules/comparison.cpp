// Compares a failed run with a successful one that differs in one setting.

#include <fmt/core.h>

#include "explain/rules/log_analysis.hpp"
#include "os/regex.hpp"
#include "rules/job/workarounds.hpp"

namespace peermem {
namespace {

using Settings = std::map<std::string, std::string>;

// Returns the settings that NCCL logged if `from_nccl`, and otherwise those on the command line.
Settings settings_of(const JobRun& run, bool from_nccl) {
    static const Regex assignment(R"(\b(?P<name>NCCL_\w+)=(?P<value>\S*))");
    Settings settings;
    for (const auto& line : run.of(from_nccl ? LogEvent::setting : LogEvent::launch)) {
        if (from_nccl) {
            settings.emplace(line.name, line.detail);
        }
        for (std::string_view rest = from_nccl ? "" : std::string_view(line.text);
             const auto found = assignment.find(rest);) {
            settings.emplace(found->group("name").value_or(""), found->group("value").value_or(""));
            rest.remove_prefix(static_cast<size_t>(found->text().end() - rest.begin()));
        }
    }
    std::erase_if(settings, [](const auto& setting) { return setting.first.starts_with("NCCL_DEBUG"); });
    return settings;
}

// The good run's value is empty if it leaves the variable unset.
std::optional<std::pair<std::string, std::string>> only_difference(const JobRun& good, const JobRun& bad) {
    // NCCL logs some settings only if it gets far enough, so the command lines are compared first.
    for (const bool from_nccl : {false, true}) {
        const auto source = from_nccl ? LogEvent::nccl : LogEvent::launch;
        Settings differing = settings_of(good, from_nccl);
        for (const auto& [name, value] : settings_of(bad, from_nccl)) {
            if (differing.try_emplace(name).first->second == value) {
                differing.erase(name);
            }
        }
        if (good.has(source) && bad.has(source) && !differing.empty()) {
            return differing.size() == 1 ? std::optional(std::pair<std::string, std::string>(*differing.begin()))
                                         : std::nullopt;
        }
    }
    return std::nullopt;
}

}  // namespace

void compare_with_good_runs(LogAnalysis& analysis) {
    const JobRun& run = analysis.run();
    const bool has_failed = run.shows_failure();
    const auto& runs = analysis.log().runs;
    const auto good =
        std::ranges::find_if(runs, [&](const JobRun& it) { return it.succeeded() && only_difference(it, run); });
    if (good == runs.end() || (!has_failed && !stops_during_setup(run))) {
        return;
    }
    const auto [name, value] = only_difference(*good, run).value_or(std::pair("", ""));
    const auto* ending = good->of(good->has(LogEvent::bus_rate) ? LogEvent::bus_rate : LogEvent::finished).data();
    const std::string evidence =
        fmt::format("the run that succeeded at {}:{} differs only {}", ending->file_name, ending->line,
                    value.empty() ? "by not setting " + analysis.log().excerpt(name)
                                  : "by " + analysis.log().excerpt(name + "=" + value));
    auto implied = analysis.has_cause() ? std::nullopt : fault_implied_by_workaround(name, value);
    if (implied) {
        const auto* symptom = analysis.first_of(
            {LogEvent::warning, LogEvent::timed_out, LogEvent::failure, LogEvent::gdr_in_use, LogEvent::nccl});
        // A log that merely ends may have been truncated.
        analysis.add(implied->with_evidence(evidence).given(has_failed ? Circumstance::causes_failure
                                                                       : Circumstance::unconfirmed),
                     {symptom, ending});
    } else if (auto* cause = find_first(analysis.findings(), &Finding::is_error)) {
        cause->with_evidence(evidence);
    } else {
        analysis.add(Finding(Id::log_unexplained, "log").with_evidence(evidence),
                     {analysis.first_of({LogEvent::warning, LogEvent::failure, LogEvent::timed_out, LogEvent::nccl})});
    }
}

}  // namespace peermem
