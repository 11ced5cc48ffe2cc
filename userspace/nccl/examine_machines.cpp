#include "nccl/diagnosis.hpp"

namespace peermem {
namespace {

std::optional<Omission> why_rail_is_unused(const NcclJob& job, size_t node, const std::string& label) {
    const NcclNode& machine = job.nodes[node];
    const auto* rail = find_first(machine.rails, [&](const Rail& it) { return it.device.label() == label; });
    if (rail == nullptr) {
        return machine.has_busy_gpus ? Omission::busy : Omission::unavailable;
    }
    const NcclRoute route = job.route_of(node);
    // A plug-in need not name its adapters.
    if (route.has_unnamed_adapter || contains(route.adapters, rail->device.nic)) {
        return route.has_unnamed_adapter ? std::optional(Omission::unreadable) : std::nullopt;
    }
    // As for a transfer, the other machine may have more rails. A rail that would add bandwidth has a finding.
    const auto serves_its_gpu = [&](size_t index) { return machine.rails[index].device.gpu == rail->device.gpu; };
    return node > 0 || std::ranges::any_of(job.connected_rails(node), serves_its_gpu) ? Omission::not_needed
                                                                                      : Omission::no_partner;
}

std::optional<Omission> why_unused(const NcclJob& job, size_t node, const Examined& item) {
    if (!job.first.passed()) {
        return Omission::unfinished;
    }
    if (item.kind == Examined::Kind::rail) {
        return why_rail_is_unused(job, node, item.subject);
    }
    return contains(mapped(job.nodes[node].gpus, &PciAddress::text), item.subject) ? std::nullopt
                                                                                   : std::optional(Omission::busy);
}

}  // namespace

Examination examine_machines(const NcclJob& job, const Examination& of_check) {
    using Kind = Examined::Kind;
    Examination examination{{}, Transferred::gpu_memory};
    for (auto item : of_check.items) {
        const bool is_device = item.kind == Kind::gpu || item.kind == Kind::rail;
        if (item.omission == Omission::starting) {
            item.omission = Omission::unavailable;
        } else if (is_device && item.has_passed()) {
            item.omission = why_unused(job, item.host.empty() ? 0 : job.nodes.size() - 1, item);
            item.result = item.omission ? Examined::Result::not_examined : item.result;
        }
        if (is_device || item.kind == Kind::health) {
            examination.items.push_back(std::move(item));
        }
    }
    return examination;
}

}  // namespace peermem
