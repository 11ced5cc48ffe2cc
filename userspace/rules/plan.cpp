#include "rules/plan.hpp"

#include <algorithm>
#include <set>

namespace peermem {
namespace {

template <class Device, class Key>
PciRoute route_of(const std::vector<Device>& devices, Key Device::*member, const Key& key) {
    const auto found =
        std::find_if(devices.begin(), devices.end(), [&](const auto& device) { return device.*member == key; });
    return found == devices.end() ? PciRoute() : found->route;
}

// The port that shares most bridges with the GPU; among equals, the one that has been used least.
Port nearest_port(const Snapshot& snapshot, const Gpu& gpu, const std::vector<Port>& ports, const Plan& plan) {
    const PciRoute to_gpu = route_of(snapshot.pci_gpus, &PciGpu::address, gpu.address);
    const auto merit = [&](const Port& port) {
        const PciRoute to_port = route_of(snapshot.rdma_devices, &RdmaDevice::name, port.device);
        const auto shared = std::mismatch(to_gpu.begin(), to_gpu.end(), to_port.begin(), to_port.end()).first;
        const auto uses = std::count_if(plan.proofs.begin(), plan.proofs.end(), [&](const Job& job) {
            return job.nic == port.device && job.port == port.number;
        });
        return std::tuple(!to_port.empty(), shared - to_gpu.begin(), -uses);
    };
    return *std::max_element(ports.begin(), ports.end(),
                             [&](const auto& left, const auto& right) { return merit(left) < merit(right); });
}

}  // namespace

bool names_gpu(const std::string& name, const Gpu& gpu) {
    return name == std::to_string(gpu.ordinal) || PciAddress::parse(name) == gpu.address;
}

std::vector<Gpu> selected_gpus(const Snapshot& snapshot, const CheckOptions& options) {
    auto gpus = snapshot.gpus.items;
    std::erase_if(gpus, [&](const Gpu& gpu) {
        const auto names_it = [&](const auto& name) { return names_gpu(name, gpu); };
        return !options.gpus.empty() && std::none_of(options.gpus.begin(), options.gpus.end(), names_it);
    });
    return gpus;
}

std::vector<Port> selected_ports(const Snapshot& snapshot, const CheckOptions& options) {
    auto ports = snapshot.ports.items;
    std::erase_if(ports, [&](const Port& port) {
        return !options.nics.empty() && std::count(options.nics.begin(), options.nics.end(), port.device) == 0;
    });
    return ports;
}

Job control_for(const Job& proof) {
    return {Path::host, proof.nic, proof.port, std::nullopt};
}

Plan make_plan(const Snapshot& snapshot, const CheckOptions& options) {
    auto ports = selected_ports(snapshot, options);
    std::erase_if(ports, [](const Port& port) { return port.state != PortState::ready; });
    Plan plan;
    if (options.passive || ports.empty()) {
        return plan;
    }

    const bool wants_pinned = std::count(options.required.begin(), options.required.end(), Path::pinned_host) > 0;
    for (const auto& gpu : selected_gpus(snapshot, options)) {
        if (gpu.other_users > 0 && options.gpus.empty()) {
            plan.busy.push_back(gpu);
            continue;
        }
        const Port port = nearest_port(snapshot, gpu, ports, plan);
        if (gpu.has_gpudirect()) {
            plan.proofs.push_back({Path::peer_memory, port.device, port.number, gpu.address});
        }
        if (!gpu.has_gpudirect() || wants_pinned) {
            plan.proofs.push_back({Path::pinned_host, port.device, port.number, gpu.address});
        }
        if (const Job control = control_for(plan.proofs.back());
            std::count(plan.controls.begin(), plan.controls.end(), control) == 0) {
            plan.controls.push_back(control);
        }
    }
    if (plan.controls.empty()) {
        plan.controls.push_back({Path::host, ports[0].device, ports[0].number, std::nullopt});
    }
    return plan;
}

bool is_proved(const Job& job, const std::vector<TransferResult>& results) {
    std::set<std::pair<Operation, Direction>> verified;
    for (const auto& result : results) {
        if (result.job != job) {
            continue;
        }
        if (result.status != Status::ok || result.bytes == 0 || result.bytes_verified != result.bytes) {
            return false;
        }
        verified.emplace(result.operation, result.direction);
    }
    return verified.size() == transfers_per_job;
}

}  // namespace peermem
