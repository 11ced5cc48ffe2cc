#include "topology/selection.hpp"

#include <algorithm>

#include "machine/host/nccl_list.hpp"
#include "os/text.hpp"

namespace peermem {

GpuName::GpuName(std::string text)
    : text_(std::move(text)), ordinal_(parse_number<int>(text_)), address_(PciAddress::parse(text_)) {}

bool Selection::selects(const Gpu& gpu) const {
    return gpus.empty() || std::ranges::any_of(gpus, [&](const auto& name) { return name.names(gpu); });
}

Selection as_for_a_job(const Snapshot& snapshot, Selection selection) {
    const NcclList allowed(snapshot.job.value("NCCL_IB_HCA"));
    const auto ports =
        filtered(selected_ports(snapshot, selection), [](const Port& it) { return it.state >= PortState::down; });
    std::set<std::string> excluded;
    for (const auto& port : ports) {
        if (!allowed.selects(port.device, port.number)) {
            excluded.insert(port.label());
        }
    }
    if (selection.nics.empty() && excluded.size() < ports.size()) {
        selection.excluded_ports = std::move(excluded);
    }
    return selection;
}

std::vector<Gpu> known_gpus(const Snapshot& snapshot) {
    // A container sees the whole bus, but has only the GPUs that CUDA lists.
    if (!snapshot.gpus.items.empty() ||
        (snapshot.platform.is_container() && snapshot.gpus.state != ProbeState::not_asked)) {
        return snapshot.gpus.items;
    }
    std::vector<Gpu> gpus;
    for (const auto* function : snapshot.devices.pci.matching(&PciFunction::is_gpu)) {
        if (!function->is_given_to_vfio()) {
            Gpu gpu{function->address, static_cast<int>(gpus.size()), function->name};
            gpu.integrated = function->is_gb10();
            gpu.supports_rdma = !gpu.integrated && !contains(function->name, "GeForce");
            gpus.push_back(gpu);
        }
    }
    return gpus;
}

std::vector<Gpu> selected_gpus(const Snapshot& snapshot, const Selection& selection) {
    return filtered(snapshot.gpus.items, [&](const Gpu& gpu) { return selection.selects(gpu); });
}

std::vector<Port> selected_ports(const Snapshot& snapshot, const Selection& selection) {
    return filtered(snapshot.ports.items, [&](const Port& port) { return selection.selects(port); });
}

std::vector<Port> ready_ports(const Snapshot& snapshot, const Selection& selection) {
    return filtered(selected_ports(snapshot, selection), [](const Port& it) { return it.state == PortState::ready; });
}

std::vector<AbsentDevice> absent_devices(const Snapshot& snapshot, const Selection& selection) {
    std::vector<AbsentDevice> absent;
    const auto gpus = known_gpus(snapshot);
    for (const auto& name : selection.gpus) {
        if (!gpus.empty() && std::ranges::none_of(gpus, [&](const auto& gpu) { return name.names(gpu); })) {
            absent.push_back({true, name.text()});
        }
    }
    for (const auto& name : selection.nics) {
        if (!snapshot.devices.rdma.empty() && snapshot.devices.find(name) == nullptr) {
            absent.push_back({false, name});
        }
    }
    return absent;
}

}  // namespace peermem
