#include "nccl/job.hpp"

#include <fmt/core.h>

#include "rules/transfer/rate_judgement.hpp"

namespace peermem {

NcclNode describe_nccl_node(std::string host, const Snapshot& snapshot, const Selection& selection) {
    NcclNode node{.host = std::move(host), .nics = selection.nics};
    node.scope = node.host;
    for (const auto& gpu : selected_gpus(snapshot, selection)) {
        if (selection.skips_as_busy(gpu)) {
            node.has_busy_gpus = true;
        } else {
            node.gpus.push_back(gpu.address);
            node.has_gpudirect = node.has_gpudirect || gpu.has_gpudirect();
        }
    }
    // On a GB10 each device is half of a port, so include the devices that NCCL_IB_HCA omits, to report them as unused.
    Selection wanted = selection;
    if (snapshot.platform.gb10 && selection.nics.empty()) {
        wanted.nics = mapped(ready_ports(snapshot, {}), &Port::device);
    }
    for (const auto& rail : rails_of(snapshot, wanted).rails) {
        if (rail.device.gpu) {
            const Path path = rail.has_gpudirect ? Path::dma_buf : Path::pinned_host;
            node.rails.push_back(rail);
            node.limits.push_back(limits_at(snapshot, {path, rail.device, rail.device}, std::nullopt));
        }
    }
    for (const auto& interface : snapshot.network.interfaces) {
        for (const auto& entry : interface.addresses) {
            if (interface.running && (entry.address.is_ipv4() || !entry.address.is_link_local())) {
                node.interfaces.emplace(entry.subnet(), interface.name);
            }
        }
    }
    return node;
}

bool Attempt::has_reached(RankStage stage) const {
    return !ranks.empty() && std::ranges::all_of(ranks, [&](const RankState& it) { return it.has_reached(stage); });
}

RankFault Attempt::fault() const {
    return ranks.empty() ? RankFault::none : std::ranges::min_element(ranks, {}, &RankState::fault)->fault;
}

bool Attempt::failed() const {
    return fault() >= RankFault::wrong_data && fault() <= RankFault::stalled;
}

NcclRoute Attempt::route() const {
    NcclRoute sum;
    for (const auto& state : ranks) {
        sum.add(state.route);
    }
    return sum;
}

NcclJob::NcclJob(std::vector<NcclNode> all_nodes, bool is_on_one_machine)
    : nodes(std::move(all_nodes)), is_one_machine(is_on_one_machine) {
    if (std::ranges::any_of(nodes, [](const NcclNode& node) { return node.gpus.empty(); })) {
        return;
    }
    const auto add = [&](size_t node, const PciAddress& gpu) {
        const auto rank = static_cast<uint32_t>(ranks.size());
        ranks.push_back({node, {rank, gpu, is_one_machine ? fmt::format("peermem-rank{}", rank) : ""}});
    };
    for (size_t node = 0; node < nodes.size(); ++node) {
        for (const auto& gpu : nodes[node].gpus) {
            add(node, gpu);
        }
    }
    if (ranks.size() == 1 && is_one_machine) {
        add(0, nodes[0].gpus[0]);
    }
}

std::vector<size_t> NcclJob::connected_rails(size_t node) const {
    const auto partners = match_rails(nodes[node].rails, nodes[(node + 1) % nodes.size()].rails, Sharing::allowed);
    std::vector<size_t> connected;
    for (size_t rail = 0; rail < partners.size(); ++rail) {
        if (partners[rail] || is_one_machine) {
            connected.push_back(rail);
        }
    }
    return connected;
}

NcclRoute NcclJob::route_of(size_t node) const {
    NcclRoute sum;
    for (const auto& place : ranks) {
        if (place.node == node && place.spec.rank < first.ranks.size()) {
            sum.add(first.ranks[place.spec.rank].route);
        }
    }
    return sum;
}

std::string NcclJob::label(uint32_t rank) const {
    return fmt::format("rank {} on {}", rank, nodes[ranks.at(rank).node].host);
}

}  // namespace peermem
