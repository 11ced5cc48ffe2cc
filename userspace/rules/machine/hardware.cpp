#include "rules/machine/hardware.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace peermem {
namespace {

Finding probe_hung(const char* subject, const std::string& problem) {
    return {Id::driver_hung,
            Severity::error,
            subject,
            "listing the devices did not finish before the deadline",
            {problem},
            {{Actor::administrator, "look for driver errors and blocked tasks", "sudo dmesg"},
             {Actor::user, "or, if the driver is only slow to start, allow longer", "peermem-check --timeout 600"}}};
}

Finding no_gpudirect(const Snapshot& snapshot, const Gpu& gpu) {
    Finding finding = gb10_has_no_gpudirect(gpu.address.text());
    if (!snapshot.platform.gb10 && !gpu.name.ends_with("GB10")) {
        finding.summary = gpu.name + " has no GPUDirect RDMA; no module can change that";
    }
    if (!snapshot.gpus.items.empty()) {
        finding.evidence = {fmt::format("CUDA attributes: integrated={:d}, GPUDirect RDMA={:d}, dma-buf={:d}",
                                        gpu.integrated, gpu.supports_rdma, gpu.supports_dma_buf)};
    }
    return finding;
}

bool has_gpu_on_the_bus(const Snapshot& snapshot) {
    return !snapshot.devices.pci.matching(&PciFunction::is_gpu).empty();
}

Finding no_gpu(const Snapshot& snapshot) {
    const bool has_card = has_gpu_on_the_bus(snapshot);
    Finding finding{Id::no_gpu, Severity::warning, "CUDA", has_card ? "CUDA sees no GPU" : "no NVIDIA GPU was found"};
    if (!snapshot.gpus.problem.empty()) {
        finding.evidence = {snapshot.gpus.problem};
    }
    if (has_card && snapshot.gpus.state == ProbeState::library_missing) {
        finding.summary = "there is an NVIDIA GPU, but the driver's library libcuda.so.1 is missing";
        finding.fix = {{Actor::administrator, "install the NVIDIA driver's user-space part"},
                       {Actor::container_operator, "start the container with its GPUs, as with --gpus all"}};
    } else if (has_card) {
        finding.fix = {{Actor::user, "check CUDA_VISIBLE_DEVICES, and whether the driver runs", "nvidia-smi"}};
    }
    finding.devices = {"gpus"};
    return finding;
}

Findings check_gpus(const Snapshot& snapshot, const CheckOptions& options) {
    Findings findings;
    for (const auto& gpu : selected_gpus(snapshot, options)) {
        if (!gpu.has_gpudirect()) {
            findings.push_back(no_gpudirect(snapshot, gpu));
        }
    }
    if (!snapshot.gpus.items.empty() || snapshot.devices.timed_out) {
        return findings;
    }
    if (const auto& gb10 = snapshot.platform.gb10) {
        findings.push_back(gb10_has_no_gpudirect(*gb10));
    }
    if (snapshot.gpus.state == ProbeState::timed_out) {
        findings.push_back(probe_hung("CUDA", snapshot.gpus.problem));
    } else if (snapshot.gpus.state != ProbeState::not_asked ||
               (!has_gpu_on_the_bus(snapshot) && !snapshot.platform.gb10)) {
        findings.push_back(no_gpu(snapshot));
    }
    return findings;
}

Finding no_adapter(const Snapshot& snapshot) {
    Finding finding{Id::no_rdma_device,
                    Severity::warning,
                    "RDMA",
                    "no RDMA adapter was found",
                    {"/sys/class/infiniband lists none"},
                    {},
                    {"nics"}};
    const auto adapters = snapshot.devices.pci.matching(&PciFunction::is_adapter);
    if (!adapters.empty() && snapshot.platform.is_container) {
        finding.summary = "the host has an RDMA adapter, and this container was given none";
        finding.fix = {{Actor::container_operator, "give it an RDMA device, or the host's network"}};
    } else if (!adapters.empty()) {
        finding.summary = "an adapter is on the PCI bus, but no driver has made an RDMA device of it";
        finding.evidence.push_back(adapters[0]->address.text() + " has " +
                                   (adapters[0]->driver.empty() ? "no driver" : "the driver " + adapters[0]->driver));
        finding.fix = {{Actor::administrator, "load the RDMA part of its driver", "sudo modprobe mlx5_ib"}};
    } else if (snapshot.platform.gb10) {
        finding.summary = "a GB10 takes its adapter off the bus while no cable is attached; no driver is missing";
        finding.fix = {{Actor::administrator, "attach a QSFP cable, and reboot"}};
    } else {
        finding.fix = {{Actor::administrator, "if the machine has an adapter, load its driver, such as mlx5_ib"}};
    }
    return finding;
}

Finding inaccessible(const std::string& device, std::string evidence) {
    return {Id::rdma_device_inaccessible,
            Severity::warning,
            device,
            "this process may not use the adapter",
            {std::move(evidence)},
            {{Actor::container_operator, "pass the devices in, as with --device /dev/infiniband"},
             {Actor::administrator, "on a host, load the verbs interface", "sudo modprobe ib_uverbs"}}};
}

Finding verbs_missing(const Platform& platform, const std::string& subject, const char* summary, std::string evidence,
                      Severity severity) {
    const Remedy remedy = platform.is_container ? Remedy{Actor::container_operator,
                                                         "install them in the image; the host's copies do not count",
                                                         "apt install libibverbs1 ibverbs-providers"}
                                                : Remedy{Actor::administrator, "unless OFED supplies them",
                                                         "sudo apt install libibverbs1 ibverbs-providers"};
    return {Id::verbs_provider_missing, severity, subject, summary, {std::move(evidence)}, {remedy}, {"nics"}};
}

Finding unusable_port(const Port& port, const RdmaPort* details) {
    std::vector<std::string> evidence;
    if (details != nullptr && port.state == PortState::down) {
        evidence = {fmt::format("its state is {}, and its physical state {}", details->state, details->physical_state)};
    }
    const auto fault = [&](Id id, Severity severity, const char* summary, std::vector<Remedy> fix) {
        return Finding{id, severity, port.label(), summary + (": " + port.detail), evidence, std::move(fix), {"nics"}};
    };
    switch (port.state) {
    case PortState::down:
        return fault(Id::port_down, Severity::error, "the port is not active",
                     {{Actor::administrator, "check the cable, the interface and the subnet manager", "rdma link"}});
    case PortState::no_address:
        return fault(Id::gid_index_wrong, Severity::error, "the port has no usable address",
                     {{Actor::administrator, "give its interface an IP address, or on InfiniBand a partition"}});
    case PortState::unsupported:
        return fault(Id::adapter_unsupported, Severity::warning, "the adapter cannot be tested", {});
    default:
        return inaccessible(port.device, port.detail);
    }
}

Findings check_ports(const Snapshot& snapshot, const CheckOptions& options) {
    const auto ports = selected_ports(snapshot, options);
    Findings findings;
    for (const auto& device : snapshot.devices.rdma) {
        const bool unasked = device.accessible && snapshot.ports.state == ProbeState::not_asked;
        if (!options.selects(device.name) || unasked ||
            std::any_of(ports.begin(), ports.end(), [&](const auto& port) { return port.device == device.name; })) {
            continue;
        }
        findings.push_back(device.accessible
                               ? verbs_missing(snapshot.platform, device.name,
                                               "libibverbs has no driver for this adapter",
                                               "the kernel lists it, and libibverbs does not", Severity::error)
                               : inaccessible(device.name, "its node in /dev/infiniband cannot be opened"));
    }
    bool any_ready = false;
    for (const auto& port : ports) {
        any_ready = any_ready || port.state == PortState::ready;
        if (port.state != PortState::ready) {
            findings.push_back(unusable_port(port, snapshot.devices.find(port)));
        }
    }
    // While one port works, the others are merely unused.
    return any_ready ? at_most(Severity::info, findings) : findings;
}

Findings check_adapters(const Snapshot& snapshot, const CheckOptions& options) {
    const auto& probe = snapshot.ports;
    Findings findings;
    if (const std::string& file = snapshot.devices.stalled_file; snapshot.devices.timed_out) {
        return {probe_hung("sysfs",
                           "reading " + (file.empty() ? "the ports and the PCI registers" : file) + " did not return")};
    }
    if (snapshot.devices.rdma.empty() && probe.items.empty()) {
        findings.push_back(no_adapter(snapshot));
    }
    if (probe.state == ProbeState::timed_out) {
        findings.push_back(probe_hung("RDMA", probe.problem));
    } else if (probe.state == ProbeState::library_missing) {
        findings.push_back(verbs_missing(snapshot.platform, "libibverbs",
                                         "libibverbs is not installed, so no device can be examined", probe.problem,
                                         findings.empty() ? Severity::error : Severity::info));
    } else if (probe.state == ProbeState::failed) {
        findings.push_back(
            {Id::worker_failed,
             Severity::warning,
             "peermem-worker",
             "the devices could not be examined",
             {probe.problem},
             {{Actor::administrator, "reinstall the tool", "sudo apt install --reinstall peermem-check"}}});
    } else {
        append(findings, check_ports(snapshot, options));
    }
    return findings;
}

}  // namespace

Finding gb10_has_no_gpudirect(const std::string& subject) {
    return {Id::gpudirect_unsupported,
            Severity::info,
            subject,
            "a GB10 (DGX Spark) has no GPUDirect RDMA by any route; no module can change that",
            {},
            {{Actor::user,
              "allocate with cudaHostAlloc and register that; NCCL does so by itself, and \"GDR 0\" is normal"}}};
}

Findings check_presence(const Snapshot& snapshot, const CheckOptions& options) {
    if (snapshot.devices.timed_out) {
        return check_adapters(snapshot, options);
    }
    Findings findings;
    for (const auto& gpu : known_gpus(snapshot)) {
        if (!gpu.has_gpudirect() && options.selects(gpu)) {
            findings.push_back(no_gpudirect(snapshot, gpu));
        }
    }
    if (known_gpus(snapshot).empty()) {
        findings.push_back(snapshot.platform.gb10 ? gb10_has_no_gpudirect(*snapshot.platform.gb10) : no_gpu(snapshot));
    }
    if (snapshot.devices.rdma.empty() && snapshot.devices.pci.matching(&PciFunction::is_adapter).empty()) {
        findings.push_back(no_adapter(snapshot));
        findings.back().evidence = {"the PCI bus shows none"};
    }
    return findings;
}

Findings check_hardware(const Snapshot& snapshot, const Run& run) {
    Findings findings = check_gpus(snapshot, run.options);
    append(findings, check_adapters(snapshot, run.options));
    const std::string to_name_it =
        run.is_remote_view ? "peermem-check transfer HOST --far-gpu " : "peermem-check --gpu ";
    for (const auto& gpu : run.plan.busy) {
        findings.push_back({Id::gpu_busy,
                            Severity::warning,
                            gpu.address.text(),
                            "other processes are using this GPU, so it was not tested",
                            {},
                            {{Actor::user, "to test it all the same", to_name_it + gpu.address.text()}}});
    }
    return findings;
}

}  // namespace peermem
