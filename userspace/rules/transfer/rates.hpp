#pragma once

// Measured rates against what the ports and the PCIe links allow.

#include "rules/rule.hpp"

namespace peermem {

// Of the ceiling. The lowest published pass mark of healthy hardware is 89%.
inline constexpr double min_healthy_share = 0.85;
// Where no ceiling is known, only a rate this many times lower than its fellows means anything.
inline constexpr double outlier_factor = 8;

struct Expectation {
    // Its fair share of the narrowest link. Zero if nothing is known, as for a software device.
    double gbps = 0;
    std::string limited_by;
    // Some link that it crosses was as good as full, with its own bytes or its neighbours'.
    bool is_met = true;
};

// One for each result. Those of one path and step are taken to have run at the same time.
std::vector<Expectation> expectations(const Snapshot& local, const Snapshot* remote,
                                      const std::vector<TransferResult>& results);
// For each rail, its share of its narrowest link when all of them run at once against an equal machine.
std::vector<double> fair_shares(const Snapshot& snapshot, Path path, const std::vector<Rail>& rails);
// False where the size of the messages, the shortness of the run or the pattern's cost decided the rate.
bool measures_the_link(const Outcome& outcome, const Step& step);
bool is_limited_by_verification(const Outcome& outcome, const Step& step);

Findings check_rates(const Facts& facts);

}  // namespace peermem
