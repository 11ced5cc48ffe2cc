#pragma once

#include "machines.hpp"
#include "report/writers/writers.hpp"

namespace peermem {

inline Report report_of(const Snapshot& machine, const Run& run) {
    return make_report({diagnose(machine, run), CheckDetails{machine, run}});
}

inline Report report_of(const ClusterRun& run) {
    return make_report({diagnose_cluster(run, {}), run});
}

inline Examination passed_loopback() {
    return {{Examined::checked(Examined::Kind::transfer, "any path")}, Transferred::gpu_memory};
}

// Healthy nodes of eight rails, each of which has sent to the next node at 380 Gb/s plus the number of its rail.
inline ClusterRun eight_rail_cluster(uint32_t nodes) {
    ClusterRun run{.members = {}, .rounds = 1};
    for (uint32_t node = 0; node < nodes; ++node) {
        Member& member = run.members.emplace_back(
            Member{{"gpu-node-" + std::to_string(node), {}}, passed_loopback(), {}, Path::peer_memory});
        auto& ports = member.ports.emplace();
        for (uint32_t rail = 0; rail < 8; ++rail) {
            member.rails.push_back({{"mlx5_" + std::to_string(rail), 1, std::nullopt}});
            member.limits.push_back({{{member.rails.back().device.nic, 397, "the port"}}});
            ports.push_back(member.rails.back().device.label());
            run.measurements.push_back({{node, rail}, {(node + 1) % nodes, rail}, Symptom::none, 380.0 + rail, 397});
        }
    }
    return run;
}

}  // namespace peermem
