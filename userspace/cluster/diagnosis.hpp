#pragma once

#include "cluster/members.hpp"

namespace peermem {

// The results of all ranks. Nodes are numbered by their rank.
struct ClusterRun {
    std::vector<Member> members;
    std::vector<Measurement> measurements{};
    Location location{};
    size_t rounds = 0;
    // Why the run ended early, or empty.
    std::string problem{};
    // The run ended early only because --timeout was too short.
    bool out_of_time = false;
    // The hosts of the lost ranks, as far as they are known.
    std::vector<std::string> lost_hosts{};

    // As in "node3:mlx5_1".
    [[nodiscard]] std::string label(NodeRail at) const;
};

// A rail's best rates with any partner, since a lower rate may be the partner's fault. Zero if no transfer passed.
struct RailRates {
    double out = 0;
    double in = 0;
    bool tried = false;
};
std::vector<std::vector<RailRates>> rate_matrix(const ClusterRun& run);

// The required path, or else the first one, in NCCL's order, that the loopback found available on every rail.
Path path_for_rounds(const Run& loopback);

// Lists each node with its own items, and judges its rails by the rounds.
Examination examine_cluster(const ClusterRun& run, const Findings& lacking_devices);

Diagnosis diagnose_cluster(const ClusterRun& run, const Policy& policy);

}  // namespace peermem
