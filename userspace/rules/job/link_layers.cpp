// InfiniBand and RoCE ports in one job. NCCL opens every active port that NCCL_IB_HCA allows, whether or not it is a
// rail, and fails when it connects one kind to the other.

#include <algorithm>

#include "os/text.hpp"
#include "rules/job/nccl.hpp"

namespace peermem {
namespace {

// NCCL gives each GPU the fastest of its nearest ports, and may add slower ones that are as near.
struct NcclPortChoice {
    std::vector<Port> preferred;
    std::vector<Port> possible;
};

// NCCL does not tell the host bridges of one processor apart.
Distance distance_for_nccl(const Snapshot& snapshot, const Gpu& gpu, const Nic& nic) {
    const Distance distance = make_pair_of(snapshot, gpu, nic).distance;
    return distance == Distance::numa_node ? Distance::host_bridge : distance;
}

NcclPortChoice nccl_port_choice(const Snapshot& snapshot, const std::vector<Port>& ports) {
    const auto nics = mapped(ports, [&](const Port& port) { return nic_of(snapshot, port); });
    const auto by_gpu = mapped(known_gpus(snapshot), [&](const Gpu& gpu) {
        return mapped(nics, [&](const Nic& nic) { return distance_for_nccl(snapshot, gpu, nic); });
    });
    const auto is_on_a_switch = [](const auto& distances) { return std::ranges::min(distances) <= Distance::switches; };
    // A GPU without an adapter on its switch sends through a GPU that has one (PXN).
    const bool uses_only_switches = std::ranges::any_of(by_gpu, is_on_a_switch);
    std::vector<bool> is_preferred(ports.size());
    std::vector<bool> is_possible(ports.size());
    for (const auto& distances : uses_only_switches ? filtered(by_gpu, is_on_a_switch) : by_gpu) {
        const Distance nearest = std::ranges::min(distances);
        double fastest = 0;
        for (size_t i = 0; i < nics.size(); ++i) {
            fastest = std::max(fastest, distances[i] == nearest ? nics[i].port_gbps : 0);
        }
        for (size_t i = 0; i < nics.size(); ++i) {
            is_possible[i] = is_possible[i] || distances[i] == nearest;
            is_preferred[i] = is_preferred[i] || (distances[i] == nearest && nics[i].port_gbps >= fastest);
        }
    }
    NcclPortChoice choice;
    for (size_t i = 0; i < ports.size(); ++i) {
        if (is_preferred[i]) {
            choice.preferred.push_back(ports[i]);
        }
        if (is_possible[i]) {
            choice.possible.push_back(ports[i]);
        }
    }
    return choice;
}

}  // namespace

Findings check_link_layers(const Facts& facts) {
    const Snapshot& snapshot = facts.snapshot;
    constexpr const char* variable = "NCCL_IB_HCA";
    const auto uses_roce = [&](const Port& port) { return is_roce(snapshot, port); };
    const auto is_mixed = [&](const std::vector<Port>& ports) {
        return std::ranges::any_of(ports, uses_roce) && !std::ranges::all_of(ports, uses_roce);
    };
    const auto opened = ports_in(NcclList(snapshot.job.value(variable)), ready_ports(snapshot, {}));
    const auto choice = is_mixed(opened) ? nccl_port_choice(snapshot, opened) : NcclPortChoice();
    if (!is_mixed(choice.possible)) {
        return {};
    }
    const bool is_likely = is_mixed(choice.preferred);
    const auto& ports = is_likely ? choice.preferred : choice.possible;
    const std::string value = hca_value(snapshot, paired_ports(snapshot, facts.pairs));
    return {Finding(Id::hca_selection_wrong, variable)
                .with_summary(is_likely ? "NCCL will use both InfiniBand and RoCE ports. A job fails or hangs when it "
                                          "connects one kind to the other."
                                        : "NCCL may use both InfiniBand and RoCE ports, which it cannot connect to "
                                          "each other. It prefers the faster kind, but the slower one is as near.")
                .with_evidence(snapshot.job.describe(variable))
                .with_evidence("InfiniBand: " + labels(filtered(ports, std::not_fn(uses_roce))))
                .with_evidence("RoCE: " + labels(filtered(ports, uses_roce)))
                .with_remedies({{Actor::user, "Select ports of one kind", "export NCCL_IB_HCA=" + shell_word(value)}})
                .about(Scope::Kind::variable, variable)
                .given(is_likely ? Circumstance::not_fatal : Circumstance::undetermined)};
}

}  // namespace peermem
