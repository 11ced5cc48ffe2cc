#pragma once

// The rates of collectives as nccl-tests defines them, and what the rails allow.

#include "nccl/job.hpp"

namespace peermem {

struct CollectiveRate {
    Collective collective = Collective::all_reduce;
    uint64_t bytes = 0;
    uint32_t calls = 0;
    // Of one call, averaged over the calls and the ranks.
    double seconds = 0;
    // In GB/s, like the next two.
    double algorithm_rate = 0;
    double bus_rate = 0;
    // Of the bus rate. Zero if it is not known.
    double ceiling = 0;
    bool is_low = false;
    // A clause to follow "because", if it is below its mark and that says nothing about the machines.
    std::string why_not_judged{};
};

// Empty unless the first attempt has passed.
std::vector<CollectiveRate> collective_rates(const NcclJob& job);

// What these rails of a node carry together, in Gb/s. Zero if that of one is not known.
double capacity_gbps(const NcclNode& node, const std::vector<size_t>& rails);

}  // namespace peermem
