#pragma once

// Whether a measured rate is what the hardware allows. `transfer` and `cluster` both decide it here.

#include "findings/examination.hpp"
#include "rules/run.hpp"
#include "topology/ceiling.hpp"

namespace peermem {

// The pass threshold, as a fraction of the ceiling. The lowest published threshold for healthy hardware is 89%.
inline constexpr double min_healthy_share = 0.85;
// A judged rate below this fraction of its ceiling, or of its peers' rate, is an error.
inline constexpr double min_working_share = 0.5;
// Below this fraction a rate is always judged, unless the user's own options have limited it.
inline constexpr double min_excusable_share = 0.1;
// If no ceiling is known, a rate is reported only if it is lower than the others by this factor.
inline constexpr double outlier_factor = 8;

// The values after `low` are reasons why a rate below its ceiling does not indicate a fault.
enum class RateStatus {
    not_measured,
    met,
    low,
    distant,
    small_messages,
    short_run,
    verification,
    few_cpus,
    few_queues,
    host_memory,
    no_ceiling
};
constexpr auto names_of(RateStatus /*tag*/) {
    return std::array{"not-measured", "met",      "low",        "distant",     "small-messages", "short-run",
                      "verification", "few-cpus", "few-queues", "host-memory", "no-ceiling"};
}

// Returns text that follows the word "because". Empty if the rate was judged, or was not measured.
std::string_view why_not_judged(RateStatus status);

struct RateSample {
    // A loopback has only one end.
    std::vector<EndLimits> ends;
    Outcome outcome;
    Step step;
    std::chrono::duration<double> planned_time{};
};

struct RateJudgement {
    RateStatus status = RateStatus::not_measured;
    // The transfer's fair share of its narrowest link, or zero if unknown.
    double expected_gbps = 0;
    std::string limited_by{};
    // What may have limited the test, for a rate that is too low to be excused by it.
    std::optional<RateStatus> rejected_excuse{};
};

// Makes a finding about a low rate an error if the rate is under half of what was expected.
Finding& judge_severity(Finding& finding, double gbps, double expected_gbps, std::optional<RateStatus> rejected_excuse);
// The entry for a rail's measurements. A low rate fails by its finding.
Examined examined_rate(const std::string& rail, const std::vector<RateStatus>& statuses);

// The limits of a rail's end. An MTU, if given, replaces the port's own.
EndLimits limits_at(const Snapshot& snapshot, const TransferSpec& spec, std::optional<uint16_t> mtu);
// Judges each sample. The samples must have run at the same time and in the same direction, between the same machines.
std::vector<RateJudgement> judge_rates(const std::vector<RateSample>& samples);
// Each rail's share of its narrowest link, in Gb/s, when all the rails run at once.
std::vector<double> fair_shares(const std::vector<EndLimits>& rails);

// Compares the rates that `transfer` has measured with what the ports and the PCIe links allow.

// Judges each result. Results with the same group, path and step are assumed to have run at the same time.
std::vector<RateJudgement> judge_transfers(const Snapshot& local, const Run& run);

}  // namespace peermem
