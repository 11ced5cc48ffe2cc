#pragma once

// The rates of collectives as nccl-tests defines them, and the maximum that the rails allow.

#include "nccl/job.hpp"

namespace peermem {

struct CollectiveRate {
    Collective collective = Collective::all_reduce;
    uint64_t bytes = 0;
    uint32_t calls = 0;
    // The time of one call, averaged over the calls and the ranks.
    double seconds = 0;
    // algbw and busbw, in GB/s.
    double algorithm_rate = 0;
    double bus_rate = 0;
    // The bus rate in GB/s that the rails and the latency of a ring's steps allow at this size, or zero if unknown.
    double ceiling = 0;
    bool is_low = false;
    // Set if the rate is below the threshold for a reason that is not a fault. The text follows the word "because".
    std::string why_not_judged{};

    [[nodiscard]] double share_of_ceiling() const { return ceiling > 0 ? bus_rate / ceiling : 0; }
};

// Both are empty unless the first attempt has passed. Small all-reduces have no ceiling, and are not judged.
std::vector<CollectiveRate> collective_rates(const NcclJob& job);
std::vector<CollectiveRate> small_all_reduce_rates(const NcclJob& job);

// True if a rate is low, or says nothing about the rails although the user's size would have allowed it to.
bool rates_leave_doubt(const NcclJob& job);

// The combined bandwidth of these rails of a node, in Gb/s. Zero if the rate of any of them is unknown.
double capacity_gbps(const NcclNode& node, const std::vector<size_t>& rails);

}  // namespace peermem
