#include "cluster/rounds.hpp"

#include <algorithm>
#include <functional>

#include "rules/transfer/rates.hpp"
#include "rules/transfer/transfers.hpp"
#include "transfer/addressing.hpp"

namespace peermem {
namespace {

// The lower node's rail, and the higher one's.
using Connection = std::array<uint32_t, 2>;

std::vector<Connection> connections_of(const Member& lower, const Member& higher) {
    const auto partners = match_rails(lower.rails, higher.rails, Sharing::never);
    std::vector<Connection> connections;
    for (uint32_t rail = 0; rail < partners.size(); ++rail) {
        if (const auto partner = partners[rail]) {
            connections.push_back({rail, static_cast<uint32_t>(*partner)});
        }
    }
    return connections;
}

Measurement measurement_of(NodeRail from, NodeRail to, const Outcome& outcome, const ClusterRun& run,
                           const Step& step) {
    const auto expected = [&](NodeRail at) { return run.members[at.node].expected_gbps[at.rail]; };
    return {from,
            to,
            symptom_of(outcome),
            outcome.gbps(),
            std::min(expected(from), expected(to)),
            measures_the_link(outcome, step),
            outcome.detail};
}

// One rank's ends in one round.
class RoundRunner {
public:
    RoundRunner(const RoundSetting& setting, const Workload& workload, const Deadline& deadline)
        : setting_(setting), workload_(workload), deadline_(deadline), endpoints_(setting.side.link) {}

    Offer open(const Member& partner, bool is_lower) {
        is_lower_ = is_lower;
        const Member& self = setting_.self;
        const auto connections = is_lower ? connections_of(self, partner) : connections_of(partner, self);
        std::vector<EndpointSpec> specs;
        specs.reserve(connections.size());
        for (const auto& connection : connections) {
            specs.push_back({self.path, setting_.allocation, self.rails[connection[is_lower ? 0 : 1]].device,
                             workload_.layout, setting_.side.preferences});
        }
        endpoints_.begin_open(std::move(specs));
        finish();
        Offer offer{seed_, {}};
        for (size_t endpoint = 0; endpoint < endpoints_.size(); ++endpoint) {
            outcomes_.push_back({endpoints_[endpoint].outcome, endpoints_[endpoint].outcome});
            offer.infos.push_back(endpoints_[endpoint].outcome.is_ok() ? endpoints_[endpoint].info : std::nullopt);
        }
        return offer;
    }

    void connect(const Offer& theirs) {
        if (theirs.infos.size() != endpoints_.size()) {
            throw Malformed("a partner offered other lanes than the schedule has");
        }
        seed_ = is_lower_ ? seed_ : theirs.seed;
        std::vector<Connect::Entry> entries;
        for (uint32_t endpoint = 0; endpoint < endpoints_.size(); ++endpoint) {
            const auto& mine = endpoints_[endpoint].info;
            const auto& remote = theirs.infos[endpoint];
            if (!endpoints_[endpoint].outcome.is_ok() || !mine) {
                continue;
            }
            if (!remote) {
                set(endpoint, unfinished("the other end could not be opened"));
                continue;
            }
            const Negotiation agreed = is_lower_ ? negotiate(*mine, *remote) : negotiate(*remote, *mine);
            set(endpoint, {Status::unavailable, Stage::route, 0, agreed.obstacle});
            if (agreed.obstacle.empty()) {
                entries.push_back({endpoint, *remote, is_lower_ ? agreed.first : agreed.second});
            }
        }
        endpoints_.begin_connect(entries);
        finish();
        for (const auto& entry : entries) {
            set(entry.endpoint, endpoints_[entry.endpoint].outcome);
        }
    }

    // The lower node sends first. Wrong bytes one way leave the connection fit for the other.
    Outcomes measure() {
        for (const bool lower_sends : {true, false}) {
            Step step = workload_.steps.at(0);
            step.direction = lower_sends == is_lower_ ? Direction::out : Direction::in;
            const auto outcome_of = [&](uint32_t endpoint) -> Outcome& {
                return step.direction == Direction::out ? outcomes_[endpoint].sent : outcomes_[endpoint].received;
            };
            std::vector<Task> tasks;
            for (uint32_t endpoint = 0; endpoint < endpoints_.size(); ++endpoint) {
                if (outcome_of(endpoint).is_ok()) {
                    const Seed seed{Pattern::of(seed_, endpoint, lower_sends ? 1 : 0).start};
                    tasks.push_back(workload_.task(endpoint, step, seed));
                }
            }
            endpoints_.begin_measure(tasks);
            finish();
            for (const auto& task : tasks) {
                const Outcome& outcome = outcome_of(task.endpoint) = endpoints_[task.endpoint].outcome;
                if (lower_sends && !outcome.is_ok() && outcome.stage != Stage::verify) {
                    set(task.endpoint, outcome);
                }
            }
        }
        return outcomes_;
    }

    void close() {
        endpoints_.begin_close();
        finish();
    }

private:
    void finish() { WorkerEndpoints::finish(std::array{&endpoints_}, deadline_, {}); }
    void set(uint32_t endpoint, const Outcome& outcome) { outcomes_[endpoint] = ConnectionOutcomes{outcome, outcome}; }

    const RoundSetting& setting_;
    const Workload& workload_;
    const Deadline& deadline_;
    WorkerEndpoints endpoints_;
    bool is_lower_ = false;
    Seed seed_ = fresh_seed();
    Outcomes outcomes_;
};

// Every rank goes through the same steps. One without a partner only keeps step with the others.
Exchange::Topic run_round(const Round& round, Exchange::Topic members, RoundRunner part, Exchange& exchange) {
    const uint32_t self = exchange.rank();
    const auto pair = std::find_if(round.begin(), round.end(),
                                   [&](const NodePair& it) { return it.lower == self || it.higher == self; });
    const bool has_partner = pair != round.end();
    const uint32_t partner = !has_partner ? self : (pair->lower == self ? pair->higher : pair->lower);

    const auto offers = exchange.publish(
        has_partner ? encode(part.open(decode_member(exchange.read(members, partner)), self < partner)) : "");
    if (has_partner) {
        part.connect(decode_offer(exchange.read(offers, partner)));
    }
    // Nobody may send before the other end listens, nor close while it still waits for an acknowledgement.
    exchange.barrier();
    const auto outcomes = exchange.publish(has_partner ? encode(part.measure()) : "");
    part.close();
    return outcomes;
}

std::vector<Measurement> gather(const Round& round, Exchange::Topic outcomes, const ClusterRun& run, const Step& step,
                                Exchange& exchange) {
    std::vector<Measurement> measurements;
    const auto add = [&](NodeRail from, NodeRail to, const Outcome& outcome) {
        if (!was_not_finished(outcome)) {
            measurements.push_back(measurement_of(from, to, outcome, run, step));
        }
    };
    for (const auto& pair : round) {
        const auto connections = connections_of(run.members[pair.lower], run.members[pair.higher]);
        const Outcomes lower = decode_outcomes(exchange.read(outcomes, pair.lower));
        const Outcomes higher = decode_outcomes(exchange.read(outcomes, pair.higher));
        if (lower.size() != connections.size() || higher.size() != connections.size()) {
            throw Malformed("a rank reported other lanes than the schedule has");
        }
        for (size_t connection = 0; connection < connections.size(); ++connection) {
            const NodeRail one{pair.lower, connections[connection][0]};
            const NodeRail other{pair.higher, connections[connection][1]};
            add(one, other, combine(lower[connection].sent, higher[connection].received));
            add(other, one, combine(higher[connection].sent, lower[connection].received));
        }
    }
    return measurements;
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

    RoundPlan next_plan() {
        RoundPlan plan{schedule_.next_round(), in_software_, {}};
        for (const auto& fault : plan.round.empty() ? run_.location.faults : std::vector<Fault>()) {
            for (uint32_t rail = 0; rail < run_.members[fault.node].rails.size(); ++rail) {
                if (fault.example.symptom == Symptom::wrong_bytes && fault.rail.value_or(rail) == rail) {
                    plan.corrupting.push_back({fault.node, rail});
                }
            }
        }
        return plan;
    }

    void add(const std::vector<Measurement>& measurements) {
        schedule_.add(measurements);
        run_.rounds = schedule_.rounds();
        run_.measurements = schedule_.measurements();
        run_.location = schedule_.location();
    }

private:
    ClusterRun& run_;
    Schedule schedule_;
    bool in_software_ = false;
};

}  // namespace

std::vector<DeviceRef> run_rounds(ClusterRun& run, const RoundSetting& setting, Exchange& exchange,
                                  const Deadline& deadline) {
    const auto members = exchange.publish(encode(setting.self));
    std::optional<Coordinator> coordinator;
    if (exchange.rank() == 0) {
        coordinator.emplace(run, members, exchange);
    }
    while (true) {
        const auto topic = exchange.publish(coordinator ? encode(coordinator->next_plan()) : "");
        const RoundPlan plan = decode_round_plan(exchange.read(topic, 0));
        if (plan.round.empty()) {
            std::vector<DeviceRef> corrupting;
            for (const auto& [node, rail] : plan.corrupting) {
                if (node == exchange.rank()) {
                    corrupting.push_back(setting.self.rails.at(rail).device);
                }
            }
            return corrupting;
        }
        const Workload workload = measurement(setting.measure, 1, plan.in_software);
        const auto outcomes = run_round(plan.round, members, RoundRunner(setting, workload, deadline), exchange);
        if (coordinator) {
            coordinator->add(gather(plan.round, outcomes, run, workload.steps.at(0), exchange));
        }
    }
}

}  // namespace peermem
