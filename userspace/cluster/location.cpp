#include "cluster/location.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "rules/transfer/rates.hpp"

namespace peermem {
namespace {

// One direction of one rail.
struct Half {
    bool cleared = false;
    std::set<uint32_t> cleared_partners_it_failed;
    const Reading* worst = nullptr;
    size_t bad_readings = 0;

    [[nodiscard]] bool is_convicted() const { return !cleared && cleared_partners_it_failed.size() >= 2; }
};

// Slowness and failure are located apart, since a slow transfer still clears its ends of failing.
class Trial {
public:
    Trial(const std::vector<size_t>& rails_of_node, const std::vector<Reading>& readings, bool of_slowness) {
        for (const size_t rails : rails_of_node) {
            halves_.emplace_back(rails);
        }
        for (const auto& reading : readings) {
            if (of_slowness ? reading.symptom == Symptom::slow : reading.is_broken()) {
                bad_.push_back(&reading);
            } else if (!of_slowness || (!reading.is_broken() && reading.rate_counts)) {
                sender(reading).cleared = receiver(reading).cleared = true;
            }
        }
        for (const auto* reading : bad_) {
            accuse(sender(*reading), receiver(*reading), reading->to.node, *reading);
            accuse(receiver(*reading), sender(*reading), reading->from.node, *reading);
        }
    }

    void enter_into(Location& location, std::set<uint32_t>& suspects) {
        for (const auto* reading : bad_) {
            if (!sender(*reading).is_convicted() && !receiver(*reading).is_convicted()) {
                location.unexplained.push_back(*reading);
            }
            // Even beside a guilty end, the other may be at fault too.
            suspect_if_open(sender(*reading), reading->from.node, suspects);
            suspect_if_open(receiver(*reading), reading->to.node, suspects);
        }
        for (uint32_t node = 0; node < halves_.size(); ++node) {
            add_faults(node, location.faults);
        }
    }

private:
    Half& half(Endpoint at, Direction direction) { return halves_[at.node][at.rail][static_cast<size_t>(direction)]; }
    Half& sender(const Reading& reading) { return half(reading.from, Direction::out); }
    Half& receiver(const Reading& reading) { return half(reading.to, Direction::in); }

    static void accuse(Half& accused, const Half& partner, uint32_t partner_node, const Reading& reading) {
        if (partner.cleared) {
            accused.cleared_partners_it_failed.insert(partner_node);
            ++accused.bad_readings;
            if (accused.worst == nullptr || reading.symptom > accused.worst->symptom) {
                accused.worst = &reading;
            }
        }
    }

    static void suspect_if_open(const Half& half, uint32_t node, std::set<uint32_t>& suspects) {
        if (!half.cleared && !half.is_convicted()) {
            suspects.insert(node);
        }
    }

    static Fault joined(const Fault& one, const Fault& other) {
        return {one.node, one.rail == other.rail ? one.rail : std::nullopt,
                one.direction == other.direction ? one.direction : std::nullopt,
                other.example.symptom > one.example.symptom ? other.example : one.example,
                one.readings + other.readings};
    }

    // Both directions are the adapter, and the same on all adapters is the node.
    void add_faults(uint32_t node, std::vector<Fault>& all) {
        std::vector<Fault> faults;
        for (uint32_t rail = 0; rail < halves_[node].size(); ++rail) {
            for (const Direction direction : {Direction::in, Direction::out}) {
                const Half& found = half({node, rail}, direction);
                if (!found.is_convicted()) {
                    continue;
                }
                const Fault fault{node, rail, direction, *found.worst, found.bad_readings};
                if (!faults.empty() && faults.back().rail == rail) {
                    faults.back() = joined(faults.back(), fault);
                } else {
                    faults.push_back(fault);
                }
            }
        }
        if (faults.size() == halves_[node].size() && faults.size() > 1 &&
            std::all_of(faults.begin(), faults.end(),
                        [&](const Fault& it) { return it.direction == faults[0].direction; })) {
            faults = {std::accumulate(faults.begin() + 1, faults.end(), faults[0], joined)};
        }
        all.insert(all.end(), faults.begin(), faults.end());
    }

    std::vector<std::vector<std::array<Half, 2>>> halves_;
    std::vector<const Reading*> bad_;
};

}  // namespace

Symptom symptom_of(const Outcome& outcome) {
    if (outcome.is_ok() || outcome.stage == Stage::verify) {
        return outcome.is_ok() ? Symptom::none : Symptom::wrong_bytes;
    }
    // Lost packets show as exhausted retries at one end, and as silence or a flush at the other.
    const int status = outcome.completion_status;
    const bool is_unanswered =
        outcome.stage == Stage::transfer &&
        (outcome.status == Status::timeout || status == completion::retries_exceeded || status == completion::flushed);
    return is_unanswered || outcome.stage == Stage::route ? Symptom::unreachable : Symptom::failed;
}

void mark_slow(std::vector<Reading>& readings) {
    std::vector<double> rates;
    for (const auto& reading : readings) {
        if (!reading.is_broken() && reading.rate_counts) {
            rates.push_back(reading.gbps);
        }
    }
    const auto middle = rates.begin() + static_cast<ptrdiff_t>(rates.size() / 2);
    std::nth_element(rates.begin(), middle, rates.end());
    for (auto& reading : readings) {
        if (!reading.is_broken() && reading.rate_counts) {
            const double least =
                reading.expected_gbps > 0 ? least_healthy_share * reading.expected_gbps : *middle / telling_factor;
            reading.symptom = reading.gbps < least ? Symptom::slow : Symptom::none;
        }
    }
}

Location locate(const std::vector<size_t>& rails_of_node, const std::vector<Reading>& readings) {
    Location location;
    std::set<uint32_t> doubtful;
    for (const bool of_slowness : {false, true}) {
        Trial(rails_of_node, readings, of_slowness).enter_into(location, doubtful);
    }
    location.suspects = {doubtful.begin(), doubtful.end()};
    for (const auto& fault : location.faults) {
        doubtful.insert(fault.node);
    }
    for (uint32_t node = 0; node < rails_of_node.size(); ++node) {
        if (!doubtful.contains(node) && rails_of_node[node] > 0) {
            location.sound.push_back(node);
        }
    }
    return location;
}

}  // namespace peermem
