#include "cluster/schedule.hpp"

#include <algorithm>

namespace peermem {
namespace {

constexpr size_t opening_rounds = 3;

}  // namespace

Schedule::Schedule(std::vector<size_t> rails_of_node) : rails_of_node_(std::move(rails_of_node)) {
    for (uint32_t node = 0; node < rails_of_node_.size(); ++node) {
        if (rails_of_node_[node] > 0) {
            nodes_.push_back(node);
        }
    }
}

bool Schedule::pair_up(Round& round, uint32_t one, uint32_t other) {
    const NodePair pair{std::min(one, other), std::max(one, other)};
    const bool is_new = one != other && met_.insert(pair).second;
    if (is_new) {
        round.push_back(pair);
    }
    return is_new;
}

Round Schedule::opening(size_t number) {
    const size_t count = nodes_.size();
    Round round;
    for (size_t i = 0; i < count / 2; ++i) {
        // Nodes that are far apart in the list are mostly under different switches.
        const size_t first = number < 2 ? 2 * i + number : i;
        const size_t second = number < 2 ? (first + 1) % count : i + (count + 1) / 2;
        pair_up(round, nodes_[first], nodes_[second]);
    }
    return round;
}

Round Schedule::follow_up() {
    auto [faults, unexplained, suspects, free] = location();
    Round round;
    for (const uint32_t suspect : suspects) {
        const auto partner = std::ranges::find_if(free, [&](uint32_t node) { return pair_up(round, suspect, node); });
        if (partner != free.end()) {
            free.erase(partner);
        }
    }
    return round;
}

Round Schedule::next_round() {
    Round round;
    while (round.empty() && openings_ < opening_rounds) {
        round = opening(openings_++);
    }
    if (round.empty() && rounds_ < max_rounds) {
        round = follow_up();
    }
    rounds_ += round.empty() ? 0U : 1U;
    return round;
}

void Schedule::add(const std::vector<Measurement>& more) {
    measurements_.insert(measurements_.end(), more.begin(), more.end());
    mark_slow(measurements_);
}

}  // namespace peermem
