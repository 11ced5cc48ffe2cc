#include "cluster/rounds.hpp"

#include <algorithm>
#include <functional>

#include "rules/transfer/rates.hpp"
#include "rules/transfer/transfers.hpp"
#include "transfer/addressing.hpp"

namespace peermem {
namespace {

// The lower node's rail, and the higher one's.
using Lane = std::array<uint32_t, 2>;

std::vector<Lane> lanes_of(const Member& lower, const Member& higher) {
    const auto partners = match_rails(lower.rails, higher.rails, Sharing::never);
    std::vector<Lane> lanes;
    for (uint32_t rail = 0; rail < partners.size(); ++rail) {
        if (const auto partner = partners[rail]) {
            lanes.push_back({rail, static_cast<uint32_t>(*partner)});
        }
    }
    return lanes;
}

Reading reading_of(Endpoint from, Endpoint to, const Outcome& outcome, const ClusterRun& run, const Step& step) {
    const auto expected = [&](Endpoint at) { return run.members[at.node].expected_gbps[at.rail]; };
    return {from,
            to,
            symptom_of(outcome),
            outcome.gbps(),
            std::min(expected(from), expected(to)),
            measures_the_link(outcome, step),
            outcome.detail};
}

// One rank's ends in one round.
class Part {
public:
    Part(const RoundSetting& setting, const Workload& workload, const Deadline& deadline)
        : setting_(setting), workload_(workload), deadline_(deadline), ends_(setting.side.link) {}

    Offer open(const Member& partner, bool is_lower) {
        is_lower_ = is_lower;
        const Member& self = setting_.self;
        const auto lanes = is_lower ? lanes_of(self, partner) : lanes_of(partner, self);
        std::vector<EndSpec> specs;
        specs.reserve(lanes.size());
        for (const auto& lane : lanes) {
            specs.push_back({self.path, setting_.allocation, self.rails[lane[is_lower ? 0 : 1]].place, workload_.layout,
                             setting_.side.preferences});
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
                set(end, unfinished("the other end could not be opened"));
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
            Step step = workload_.steps.at(0);
            step.direction = lower_sends == is_lower_ ? Direction::out : Direction::in;
            const auto outcome_of = [&](uint32_t end) -> Outcome& {
                return step.direction == Direction::out ? outcomes_[end].sent : outcomes_[end].received;
            };
            std::vector<Task> tasks;
            for (uint32_t end = 0; end < ends_.size(); ++end) {
                if (outcome_of(end).is_ok()) {
                    const Seed seed{Pattern::of(seed_, end, lower_sends ? 1 : 0).start};
                    tasks.push_back(workload_.task(end, step, seed));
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
    const Workload& workload_;
    const Deadline& deadline_;
    EndSet ends_;
    bool is_lower_ = false;
    Seed seed_ = fresh_seed();
    Outcomes outcomes_;
};

// Every rank goes through the same steps. One without a partner only keeps step with the others.
Exchange::Topic play(const Round& round, Exchange::Topic members, Part part, Exchange& exchange) {
    const uint32_t self = exchange.rank();
    const auto pair = std::find_if(round.begin(), round.end(),
                                   [&](const NodePair& it) { return it.lower == self || it.higher == self; });
    const bool plays = pair != round.end();
    const uint32_t partner = !plays ? self : (pair->lower == self ? pair->higher : pair->lower);

    const auto offers = exchange.publish(
        plays ? encode(part.open(decode_member(exchange.read(members, partner)), self < partner)) : "");
    if (plays) {
        part.connect(decode_offer(exchange.read(offers, partner)));
    }
    // Nobody may send before the other end listens, nor close while it still waits for an acknowledgement.
    exchange.barrier();
    const auto outcomes = exchange.publish(plays ? encode(part.measure()) : "");
    part.close();
    return outcomes;
}

std::vector<Reading> gather(const Round& round, Exchange::Topic outcomes, const ClusterRun& run, const Step& step,
                            Exchange& exchange) {
    std::vector<Reading> readings;
    const auto add = [&](Endpoint from, Endpoint to, const Outcome& outcome) {
        if (!was_not_finished(outcome)) {
            readings.push_back(reading_of(from, to, outcome, run, step));
        }
    };
    for (const auto& pair : round) {
        const auto lanes = lanes_of(run.members[pair.lower], run.members[pair.higher]);
        const Outcomes lower = decode_outcomes(exchange.read(outcomes, pair.lower));
        const Outcomes higher = decode_outcomes(exchange.read(outcomes, pair.higher));
        if (lower.size() != lanes.size() || higher.size() != lanes.size()) {
            throw Malformed("a rank reported other lanes than the schedule has");
        }
        for (size_t lane = 0; lane < lanes.size(); ++lane) {
            const Endpoint one{pair.lower, lanes[lane][0]};
            const Endpoint other{pair.higher, lanes[lane][1]};
            add(one, other, combine(lower[lane].sent, higher[lane].received));
            add(other, one, combine(higher[lane].sent, lower[lane].received));
        }
    }
    return readings;
}

// Rank 0's part.
class Coordinator {
public:
    Coordinator(ClusterRun& run, Exchange::Topic members, Exchange& exchange) : run_(run), schedule_({}) {
        std::vector<size_t> rails_of_node;
        for (uint32_t rank = 0; rank < exchange.size(); ++rank) {
            const auto& rails = run.members.emplace_back(decode_member(exchange.read(members, rank))).rails;
            rails_of_node.push_back(rails.size());
            in_software_ = in_software_ || std::any_of(rails.begin(), rails.end(), std::mem_fn(&Rail::in_software));
        }
        schedule_ = Schedule(rails_of_node);
    }

    Orders next_orders() {
        Orders orders{schedule_.next_round(), in_software_, {}};
        for (const auto& fault : orders.round.empty() ? run_.location.faults : std::vector<Fault>()) {
            for (uint32_t rail = 0; rail < run_.members[fault.node].rails.size(); ++rail) {
                if (fault.example.symptom == Symptom::wrong_bytes && fault.rail.value_or(rail) == rail) {
                    orders.corrupting.push_back({fault.node, rail});
                }
            }
        }
        return orders;
    }

    void add(const std::vector<Reading>& readings) {
        schedule_.add(readings);
        run_.rounds = schedule_.rounds();
        run_.readings = schedule_.readings();
        run_.location = schedule_.location();
    }

private:
    ClusterRun& run_;
    Schedule schedule_;
    bool in_software_ = false;
};

}  // namespace

std::vector<Place> play_rounds(ClusterRun& run, const RoundSetting& setting, Exchange& exchange,
                               const Deadline& deadline) {
    const auto members = exchange.publish(encode(setting.self));
    std::optional<Coordinator> coordinator;
    if (exchange.rank() == 0) {
        coordinator.emplace(run, members, exchange);
    }
    while (true) {
        const auto topic = exchange.publish(coordinator ? encode(coordinator->next_orders()) : "");
        const Orders orders = decode_orders(exchange.read(topic, 0));
        if (orders.round.empty()) {
            std::vector<Place> corrupting;
            for (const auto& [node, rail] : orders.corrupting) {
                if (node == exchange.rank()) {
                    corrupting.push_back(setting.self.rails.at(rail).place);
                }
            }
            return corrupting;
        }
        const Workload workload = measurement(setting.measure, 1, orders.in_software);
        const auto outcomes = play(orders.round, members, Part(setting, workload, deadline), exchange);
        if (coordinator) {
            coordinator->add(gather(orders.round, outcomes, run, workload.steps.at(0), exchange));
        }
    }
}

}  // namespace peermem
