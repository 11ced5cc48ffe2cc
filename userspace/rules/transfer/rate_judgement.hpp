#pragma once

// Whether a measured rate is what the hardware allows. `transfer` and `cluster` both decide it here.

#include "protocol/result.hpp"
#include "topology/limits.hpp"

namespace peermem {

// Of the ceiling. The lowest published pass mark of healthy hardware is 89%.
inline constexpr double min_healthy_share = 0.85;
// Where no ceiling is known, only a rate this many times lower than its fellows means anything.
inline constexpr double outlier_factor = 8;

// All after `low` are reasons why a rate below its ceiling says nothing about the machine.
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

// A clause to follow "because". Empty for a rate that was judged, or is none.
std::string_view why_not_judged(RateStatus status);

struct RateSample {
    // One for a loopback.
    std::vector<EndLimits> ends;
    Outcome outcome;
    Step step;
};

struct RateJudgement {
    RateStatus status = RateStatus::not_measured;
    // Its fair share of the narrowest link. Zero if nothing is known.
    double expected_gbps = 0;
    std::string limited_by{};
};

// The limits of a rail's end. An MTU, if given, replaces the port's own.
EndLimits limits_at(const Snapshot& snapshot, const TransferSpec& spec, std::optional<uint16_t> mtu);
// One for each. They ran at the same time and in the same direction, between the same machines.
std::vector<RateJudgement> judge_rates(const std::vector<RateSample>& samples);
// For each, its share of its narrowest link when all of them run at once.
std::vector<double> fair_shares(const std::vector<EndLimits>& rails);

}  // namespace peermem
