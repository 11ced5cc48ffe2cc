#include "cluster/rounds.hpp"

#include <algorithm>

#include "rules/rates.hpp"
#include "transfer/addressing.hpp"

namespace peermem {
namespace {

// The lower node's rail, and the higher one's.
using Lane = std::array<uint32_t, 2>;

std::vector<Lane> lanes_of(const NodePair& pair, const std::vector<Member>& members) {
    const auto partners = match_rails(members[pair.first].rails, members[pair.second].rails, Sharing::never);
    std::vector<Lane> lanes;
    for (uint32_t rail = 0; rail < partners.size(); ++rail) {
        if (const auto partner = partners[rail]) {
            lanes.push_back({rail, static_cast<uint32_t>(*partner)});
        }
    }
    return lanes;
}

Symptom symptom_of(const Outcome& outcome) {
    if (outcome.is_ok() || outcome.stage == Stage::verify) {
        return outcome.is_ok() ? Symptom::none : Symptom::wrong_bytes;
    }
    const bool unanswered = outcome.completion_status == completion::retries_exceeded || outcome.stage == Stage::route;
    return unanswered ? Symptom::unreachable : Symptom::failed;
}

Reading reading_of(Endpoint from, Endpoint to, const Outcome& outcome, const RoundSetting& setting) {
    const auto expected = [&](Endpoint at) { return setting.members[at.node].expected_gbps[at.rail]; };
    return {from,
            to,
            symptom_of(outcome),
            outcome.gbps(),
            std::min(expected(from), expected(to)),
            measures_the_link(outcome, setting.workload.steps.at(0)),
            outcome.detail};
}

// One rank's ends in one round. Without a partner it has none, and only keeps step with the others.
class Part {
public:
    Part(const RoundSetting& setting, const Deadline& deadline)
        : setting_(setting), deadline_(deadline), ends_(setting.side.link) {}

    Offer open(const Member& self, const std::vector<Lane>& lanes, bool is_lower) {
        is_lower_ = is_lower;
        std::vector<EndSpec> specs;
        specs.reserve(lanes.size());
        for (const auto& lane : lanes) {
            specs.push_back({self.path, setting_.allocation, self.rails[lane[is_lower ? 0 : 1]].place,
                             setting_.workload.layout, setting_.side.preferences});
        }
        ends_.begin_open(std::move(specs));
        finish();
        Offer offer{seed_, {}};
        for (size_t end = 0; end < ends_.size(); ++end) {
            outcomes_.push_back({ends_[end].outcome, ends_[end].outcome});
            offer.cards.push_back(ends_[end].outcome.is_ok() ? ends_[end].card : std::nullopt);
        }
        return offer;
    }

    void connect(const Offer& theirs) {
        if (theirs.cards.size() != ends_.size()) {
            throw Malformed("a partner offered other lanes than the schedule has");
        }
        seed_ = is_lower_ ? seed_ : theirs.seed;
        std::vector<Connect::Entry> entries;
        for (uint32_t end = 0; end < ends_.size(); ++end) {
            const auto& mine = ends_[end].card;
            const auto& far = theirs.cards[end];
            if (!ends_[end].outcome.is_ok() || !mine) {
                continue;
            }
            if (!far) {
                set(end, {Status::unavailable, Stage::not_started, 0, "the other end could not be opened"});
                continue;
            }
            const Agreement agreed = is_lower_ ? agree(*mine, *far) : agree(*far, *mine);
            set(end, {Status::unavailable, Stage::route, 0, agreed.obstacle});
            if (agreed.obstacle.empty()) {
                entries.push_back({end, *far, is_lower_ ? agreed.first : agreed.second});
            }
        }
        ends_.begin_connect(entries);
        finish();
        for (const auto& entry : entries) {
            set(entry.end, ends_[entry.end].outcome);
        }
    }

    // The lower node sends first. Wrong bytes one way leave the connection fit for the other.
    Outcomes measure() {
        for (const bool lower_sends : {true, false}) {
            Step step = setting_.workload.steps.at(0);
            step.direction = lower_sends == is_lower_ ? Direction::out : Direction::in;
            const auto outcome_of = [&](uint32_t end) -> Outcome& {
                return step.direction == Direction::out ? outcomes_[end].sent : outcomes_[end].received;
            };
            std::vector<Task> tasks;
            for (uint32_t end = 0; end < ends_.size(); ++end) {
                if (outcome_of(end).is_ok()) {
                    const Seed seed{Pattern::of(seed_, end, lower_sends ? 1 : 0).start};
                    tasks.push_back(setting_.workload.task(end, step, seed));
                }
            }
            ends_.begin_measure(tasks);
            finish();
            for (const auto& task : tasks) {
                const Outcome& outcome = outcome_of(task.end) = ends_[task.end].outcome;
                if (lower_sends && !outcome.is_ok() && outcome.stage != Stage::verify) {
                    set(task.end, outcome);
                }
            }
        }
        return outcomes_;
    }

    void close() {
        ends_.begin_close();
        finish();
    }

private:
    void finish() { EndSet::finish(std::array{&ends_}, deadline_, {}); }
    void set(uint32_t end, const Outcome& outcome) { outcomes_[end] = LaneOutcomes{outcome, outcome}; }

    const RoundSetting& setting_;
    const Deadline& deadline_;
    EndSet ends_;
    bool is_lower_ = false;
    Seed seed_ = fresh_seed();
    Outcomes outcomes_;
};

}  // namespace

std::vector<Reading> play_round(const Round& round, const RoundSetting& setting, Launcher& launcher,
                                const Deadline& deadline) {
    const uint32_t self = launcher.rank();
    std::vector<uint32_t> players;
    std::vector<uint32_t> partner;
    std::vector<Lane> my_lanes;
    for (const auto& pair : round) {
        players.insert(players.end(), {pair.first, pair.second});
        if (pair.first == self || pair.second == self) {
            partner = {pair.first + pair.second - self};
            my_lanes = lanes_of(pair, setting.members);
        }
    }

    Part part(setting, deadline);
    const Offer mine = part.open(setting.members[self], my_lanes, !partner.empty() && self < partner[0]);
    for (const auto& theirs : launcher.exchange(encode(mine), partner)) {
        part.connect(decode_offer(theirs));
    }
    // Nobody may send before the other end listens, nor close while it still waits for an acknowledgement.
    launcher.exchange("connected", {});
    const auto texts = launcher.exchange(encode(part.measure()), players);
    part.close();

    std::vector<Reading> readings;
    for (size_t i = 0; i < round.size(); ++i) {
        const auto lanes = lanes_of(round[i], setting.members);
        const Outcomes lower = decode_outcomes(texts[2 * i]);
        const Outcomes higher = decode_outcomes(texts[2 * i + 1]);
        if (lower.size() != lanes.size() || higher.size() != lanes.size()) {
            throw Malformed("a rank reported other lanes than the schedule has");
        }
        for (size_t lane = 0; lane < lanes.size(); ++lane) {
            const Endpoint one{round[i].first, lanes[lane][0]};
            const Endpoint other{round[i].second, lanes[lane][1]};
            readings.push_back(reading_of(one, other, combine(lower[lane].sent, higher[lane].received), setting));
            readings.push_back(reading_of(other, one, combine(higher[lane].sent, lower[lane].received), setting));
        }
    }
    return readings;
}

}  // namespace peermem
