#pragma once

// What ranks tell each other.

#include "cluster/location.hpp"
#include "rules/likeness.hpp"
#include "rules/verdict.hpp"

namespace peermem {

// What a rank found out about its own machine. A second rank on a machine has no host.
struct Member {
    Traits traits;
    Verdict verdict = Verdict::unproven;
    Findings findings{};
    Path path = Path::host;
    std::vector<Rail> rails{};
    // For each rail, with all of them running.
    std::vector<double> expected_gbps{};

    [[nodiscard]] const std::string& host() const { return traits.host; }
};

// For each lane of a pair. A card is absent if the end could not be opened.
struct Offer {
    Seed seed{};
    std::vector<std::optional<Card>> cards;
};

struct LaneOutcomes {
    Outcome sent;
    Outcome received;
};
using Outcomes = std::vector<LaneOutcomes>;

std::string encode(const Member& member);
std::string encode(const Offer& offer);
std::string encode(const Outcomes& outcomes);
// These throw Malformed.
Member decode_member(std::string_view text);
Offer decode_offer(std::string_view text);
Outcomes decode_outcomes(std::string_view text);

}  // namespace peermem
