#include "nccl/bandwidth.hpp"

#include <numeric>
#include <set>

#include "rules/transfer/rate_judgement.hpp"

namespace peermem {
namespace {

// Pass thresholds, as fractions of the ceiling. Two healthy Sparks reach 0.9, and 0.7 with a small MTU. No figure is
// published for all-to-all.
constexpr double min_ring_share = 0.75;
constexpr double min_all_to_all_share = 0.5;
// Below these sizes, latency still limits a ring's rate.
constexpr uint64_t min_judged_bytes = uint64_t{256} << 20;
constexpr uint64_t min_judged_bytes_per_rank = uint64_t{4} << 20;

// Each rail's share of bandwidth in Gb/s. Empty if any of them is unknown.
std::vector<double> shares_of(const NcclNode& node, const std::vector<size_t>& rails) {
    const auto shares = fair_shares(mapped(rails, [&](size_t rail) { return node.limits.at(rail); }));
    return contains(shares, 0.0) ? std::vector<double>() : shares;
}

// Ranks that reach the rest of the job only through their adapters.
struct RankGroup {
    size_t ranks = 0;
    double gbps = 0;
};

std::vector<RankGroup> rank_groups_of(const NcclJob& job) {
    std::vector<RankGroup> groups;
    for (size_t index = 0; index < job.nodes.size(); ++index) {
        const NcclNode& node = job.nodes[index];
        const auto rails = job.connected_rails(index);
        if (!job.is_one_machine) {
            groups.push_back({node.gpus.size(), capacity_gbps(node, rails)});
            continue;
        }
        const auto shares = shares_of(node, rails);
        for (const auto& gpu : node.gpus) {
            RankGroup& group = groups.emplace_back(RankGroup{1, 0});
            for (size_t i = 0; i < shares.size(); ++i) {
                group.gbps += node.rails[rails[i]].device.gpu == gpu ? shares[i] : 0;
            }
        }
    }
    return groups;
}

// A ring enters and leaves each group once. In all-to-all, each rank of a group sends to every rank outside it.
double ceiling_of(Collective collective, const std::vector<RankGroup>& groups, size_t world_size) {
    std::vector<double> ceilings;
    for (const auto& [ranks, gbps] : groups) {
        const double share = static_cast<double>(world_size - 1) / static_cast<double>(ranks * (world_size - ranks));
        ceilings.push_back(gbps / 8 * (collective == Collective::all_to_all ? share : 1));
    }
    return std::ranges::min(ceilings);
}

bool ranks_share_a_gpu(const NcclJob& job) {
    std::set<PciAddress> gpus;
    return job.is_one_machine &&
           !std::ranges::all_of(job.ranks, [&](const RankPlace& place) { return gpus.insert(place.spec.gpu).second; });
}

std::string reason_not_to_judge(const CollectiveRate& rate, const NcclJob& job) {
    if (ranks_share_a_gpu(job)) {
        return "two ranks share one GPU";
    }
    if (rate.ceiling == 0) {
        return "the rate of the rails is not known";
    }
    const bool is_large = rate.bytes >= std::max(min_judged_bytes, min_judged_bytes_per_rank * job.ranks.size());
    if (!is_large && std::chrono::duration<double>(rate.seconds) < slow_collective) {
        return "the message is too small to saturate the links";
    }
    for (size_t node = 0; node < job.nodes.size(); ++node) {
        if (!job.is_one_machine && job.nodes[node].gpus.size() > 1 && !job.route_of(node).has_nvswitch) {
            return "without an NVSwitch, the links between a machine's GPUs may be the bottleneck";
        }
        if (std::ranges::any_of(job.nodes[node].limits, &EndLimits::is_distant)) {
            return std::string(why_not_judged(RateStatus::distant));
        }
    }
    return "";
}

}  // namespace

double capacity_gbps(const NcclNode& node, const std::vector<size_t>& rails) {
    const auto shares = shares_of(node, rails);
    return std::accumulate(shares.begin(), shares.end(), 0.0);
}

std::vector<CollectiveRate> collective_rates(const NcclJob& job) {
    if (!job.first.passed()) {
        return {};
    }
    const auto world_size = static_cast<double>(job.ranks.size());
    const auto groups = rank_groups_of(job);
    std::vector<CollectiveRate> rates;
    for (const auto& timing : job.first.ranks[0].timings) {
        CollectiveRate rate{timing.collective, timing.bytes, timing.calls};
        for (const auto& state : job.first.ranks) {
            const CollectiveTiming& own = state.timings.at(rates.size());
            rate.seconds += own.seconds / own.calls / world_size;
        }
        rate.algorithm_rate = static_cast<double>(rate.bytes) / rate.seconds / 1e9;
        rate.bus_rate =
            rate.algorithm_rate * (world_size - 1) / world_size * (rate.collective == Collective::all_reduce ? 2 : 1);
        rate.ceiling = ceiling_of(rate.collective, groups, job.ranks.size());
        const double threshold = rate.collective == Collective::all_to_all ? min_all_to_all_share : min_ring_share;
        if (rate.ceiling == 0 || rate.bus_rate < threshold * rate.ceiling) {
            rate.why_not_judged = reason_not_to_judge(rate, job);
            rate.is_low = rate.why_not_judged.empty();
        }
        rates.push_back(std::move(rate));
    }
    return rates;
}

}  // namespace peermem
