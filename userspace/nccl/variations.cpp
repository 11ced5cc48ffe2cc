#include "nccl/variations.hpp"

#include "machine/net/network.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

constexpr size_t max_bootstrap_variations = 3;

Variation on_every_node(const NcclJob& job, Variation::Kind kind, const char* variable, const char* value) {
    return {kind, variable, std::vector<std::string>(job.nodes.size(), value)};
}

std::vector<Variation> other_bootstrap_interfaces(const NcclJob& job) {
    constexpr const char* variable = "NCCL_SOCKET_IFNAME";
    if (job.is_one_machine) {
        return job.first.route().bootstrap_interface == "lo"
                   ? std::vector<Variation>()
                   : std::vector{on_every_node(job, Variation::Kind::bootstrap_interface, variable, "=lo")};
    }
    std::vector<Variation> variations;
    for (const auto& entry : job.nodes[0].interfaces) {
        Variation variation{Variation::Kind::bootstrap_interface, variable};
        bool is_a_change = false;
        for (size_t node = 0; node < job.nodes.size(); ++node) {
            const auto& interfaces = job.nodes[node].interfaces;
            if (const auto found = interfaces.find(entry.first);
                found != interfaces.end() && !stays_on_this_machine(found->second)) {
                variation.values.push_back("=" + found->second);
                is_a_change = is_a_change || found->second != job.route_of(node).bootstrap_interface;
            }
        }
        if (is_a_change && variation.values.size() == job.nodes.size() &&
            variations.size() < max_bootstrap_variations &&
            std::ranges::count(variations, variation.values, &Variation::values) == 0) {
            variations.push_back(std::move(variation));
        }
    }
    return variations;
}

}  // namespace

std::vector<Variation> variations_of_settings(const NcclJob& job) {
    const NcclRoute route = job.first.route();
    std::vector<Variation> variations;
    if (!route.uses_network() || route.uses_tcp()) {
        variations = other_bootstrap_interfaces(job);
    }
    if (route.network.empty() || route.uses_tcp()) {
        return variations;
    }
    if (route.network != "IB") {
        variations.push_back(on_every_node(job, Variation::Kind::no_plugin, "NCCL_NET_PLUGIN", "none"));
    }
    if (route.direct_channels > 0 ||
        (!route.uses_network() && std::ranges::any_of(job.nodes, &NcclNode::has_gpudirect))) {
        variations.push_back(on_every_node(job, Variation::Kind::no_gpudirect, "NCCL_NET_GDR_LEVEL", "0"));
    }
    return variations;
}

Variation only_tcp(const NcclJob& job) {
    return on_every_node(job, Variation::Kind::tcp, "NCCL_NET", "Socket");
}

std::vector<CommonRail> common_rails(const NcclJob& job) {
    const auto& own = job.nodes[0].rails;
    std::vector<CommonRail> by_rail(own.size());
    for (const auto& node : job.nodes) {
        const auto partners = match_rails(own, node.rails, Sharing::allowed);
        for (size_t rail = 0; rail < own.size(); ++rail) {
            if (const auto partner = &node == job.nodes.data() ? rail : partners[rail]) {
                by_rail[rail].push_back(node.rails[*partner].device.nic);
            }
        }
    }
    // GPUs can share an adapter.
    std::vector<CommonRail> rails;
    for (const auto& rail : filtered(by_rail, [&](const CommonRail& it) { return it.size() == job.nodes.size(); })) {
        add_once(rails, rail);
    }
    return rails;
}

Variation only_rails(const std::vector<CommonRail>& rails) {
    Variation variation{Variation::Kind::adapters, "NCCL_IB_HCA"};
    for (size_t node = 0; node < rails.at(0).size(); ++node) {
        std::vector<std::string> names;
        for (const auto& rail : rails) {
            add_once(names, rail[node]);
        }
        variation.values.push_back("=" + join(names, ","));
    }
    return variation;
}

std::string setting_text(const Variation& variation) {
    return variation.kind == Variation::Kind::none ? "nothing changed"
                                                   : variation.variable + "=" + shell_word(variation.values.at(0));
}

}  // namespace peermem
