#include "cluster/rounds.hpp"

#include <algorithm>

namespace peermem {
namespace {

// A rail of each node of a pair.
struct RailPair {
    uint32_t lower;
    uint32_t higher;
};

std::vector<RailPair> connections_of(const Member& lower, const Member& higher) {
    const auto partners = match_rails(lower.rails, higher.rails, Sharing::never);
    std::vector<RailPair> connections;
    for (uint32_t rail = 0; rail < partners.size(); ++rail) {
        if (const auto partner = partners[rail]) {
            connections.push_back({rail, static_cast<uint32_t>(*partner)});
        }
    }
    return connections;
}

// The outcome of one direction of one connection.
struct Flow {
    NodeRail from;
    NodeRail to;
    Outcome outcome;
};

void add_measurements(std::vector<Measurement>& measurements, const std::vector<Flow>& flows, const ClusterRun& run,
                      const Workload& workload) {
    const auto limits = [&](NodeRail at) { return run.members[at.node].limits[at.rail]; };
    const auto sample_of = [&](const Flow& it) {
        return RateSample{{limits(it.from), limits(it.to)}, it.outcome, workload.steps.at(0), workload.time};
    };
    const auto judgements = judge_rates(mapped(flows, sample_of));
    for (size_t i = 0; i < flows.size(); ++i) {
        const auto& [from, to, outcome] = flows[i];
        if (!was_not_finished(outcome)) {
            measurements.push_back({from, to, symptom_of(outcome), outcome.gbps(), judgements[i].expected_gbps,
                                    judgements[i].status, outcome.detail, judgements[i].rejected_excuse});
        }
    }
}

// A connection that failed before its second step has failed in both directions.
Outcomes run_pair(const RoundSetting& setting, const Member& other, const Partner& partner, const Workload& workload,
                  const Deadline& deadline) {
    const Member& self = setting.self;
    std::vector<TransferSpec> specs;
    for (const auto& [lower, higher] : partner.is_leader ? connections_of(self, other) : connections_of(other, self)) {
        specs.push_back({.path = self.path,
                         .local = self.rails[partner.is_leader ? lower : higher].device,
                         .remote = other.rails[partner.is_leader ? higher : lower].device,
                         .allocation = setting.allocation});
    }
    Outcomes outcomes;
    for (const auto& results : run_with_partner(specs, workload, setting.side, partner, deadline)) {
        outcomes.push_back({.sent = results.front(), .received = results.back()});
    }
    return outcomes;
}

// The lower rank of each pair publishes the outcomes. A rank without a partner only keeps step with the others.
Exchange::Topic run_round(const Round& round, Exchange::Topic members, const RoundSetting& setting,
                          const Workload& workload, Exchange& exchange, const Deadline& deadline) {
    const uint32_t self = exchange.rank();
    const auto pair =
        std::ranges::find_if(round, [&](const NodePair& it) { return it.lower == self || it.higher == self; });
    if (pair == round.end()) {
        for (size_t i = 0; i < swap_count(workload); ++i) {
            exchange.publish("");
        }
        return exchange.publish("");
    }
    const uint32_t other = pair->lower == self ? pair->higher : pair->lower;
    const Partner partner{.is_leader = pair->lower == self, .swap = [&](const SideState& ours) {
                              return decode<SideState>(exchange.read(exchange.publish(encode(ours)), other));
                          }};
    const Outcomes outcomes =
        run_pair(setting, decode<Member>(exchange.read(members, other)), partner, workload, deadline);
    return exchange.publish(partner.is_leader ? encode(outcomes) : "");
}

std::vector<Measurement> gather(const Round& round, Exchange::Topic topic, const ClusterRun& run,
                                const Workload& workload, Exchange& exchange) {
    std::vector<Measurement> measurements;
    for (const auto& pair : round) {
        const auto connections = connections_of(run.members[pair.lower], run.members[pair.higher]);
        const auto outcomes = decode<Outcomes>(exchange.read(topic, pair.lower));
        if (outcomes.size() != connections.size()) {
            throw Malformed("a rank reported connections that differ from the schedule");
        }
        std::vector<Flow> sent;
        std::vector<Flow> received;
        for (size_t i = 0; i < connections.size(); ++i) {
            const NodeRail lower{pair.lower, connections[i].lower};
            const NodeRail higher{pair.higher, connections[i].higher};
            // The ports may be cabled to other nodes, which is not a fault.
            if (!found_no_route(outcomes[i].sent) ||
                !is_a_guess(run.members[pair.lower].rails, run.members[pair.higher].rails, lower.rail, higher.rail)) {
                sent.push_back({lower, higher, outcomes[i].sent});
                received.push_back({higher, lower, outcomes[i].received});
            }
        }
        add_measurements(measurements, sent, run, workload);
        add_measurements(measurements, received, run, workload);
    }
    return measurements;
}

// Schedules the rounds and collects their results. Only rank 0 has one.
class Coordinator {
public:
    Coordinator(ClusterRun& run, Exchange::Topic members, Exchange& exchange) : run_(run), schedule_({}) {
        std::vector<size_t> rails_of_node;
        for (uint32_t rank = 0; rank < exchange.size(); ++rank) {
            const auto& rails = run.members.emplace_back(decode<Member>(exchange.read(members, rank))).rails;
            rails_of_node.push_back(rails.size());
            in_software_ = in_software_ || std::ranges::any_of(rails, &Rail::in_software);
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
        const auto plan = decode<RoundPlan>(exchange.read(topic, 0));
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
        const auto outcomes = run_round(plan.round, members, setting, workload, exchange, deadline);
        if (coordinator) {
            coordinator->add(gather(plan.round, outcomes, run, workload, exchange));
        }
    }
}

}  // namespace peermem
