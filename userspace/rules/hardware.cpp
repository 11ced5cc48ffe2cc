#include "rules/hardware.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "os/text.hpp"

namespace peermem {
namespace {

Finding survey_hung(const char* subject, const std::string& problem) {
    return {Id::driver_hung,
            Severity::error,
            subject,
            "listing the devices did not finish before the deadline",
            {problem},
            {{Actor::administrator, "look for driver errors and blocked tasks", "sudo dmesg"},
             {Actor::user, "or, if the driver is only slow to start, allow longer", "peermem-check --timeout 600"}}};
}

Finding no_gpudirect(const Gpu& gpu) {
    Finding finding = gb10_has_no_gpudirect(gpu.address.text());
    if (!contains(gpu.name, "GB10")) {
        finding.summary = gpu.name + " has no GPUDirect RDMA; no module can change that";
    }
    finding.evidence = {fmt::format("CUDA attributes: integrated={:d}, GPUDirect RDMA={:d}, dma-buf={:d}",
                                    gpu.integrated, gpu.supports_rdma, gpu.supports_dma_buf)};
    return finding;
}

Finding no_gpu(const Snapshot& snapshot) {
    const bool has_card = !snapshot.pci_gpus.empty();
    Finding finding{Id::no_gpu, Severity::warning, "CUDA", has_card ? "CUDA sees no GPU" : "no NVIDIA GPU was found"};
    if (!snapshot.gpus.problem.empty()) {
        finding.evidence = {snapshot.gpus.problem};
    }
    if (has_card && snapshot.gpus.state == SurveyState::library_missing) {
        finding.summary = "there is an NVIDIA GPU, but the driver's library libcuda.so.1 is missing";
        finding.fix = {{Actor::administrator, "install the NVIDIA driver's user-space part"},
                       {Actor::container_operator, "start the container with its GPUs, as with --gpus all"}};
    } else if (has_card) {
        finding.fix = {{Actor::user, "check CUDA_VISIBLE_DEVICES, and whether the driver runs", "nvidia-smi"}};
    }
    return finding;
}

Findings judge_gpus(const Snapshot& snapshot, const CheckOptions& options) {
    Findings findings;
    for (const auto& gpu : selected_gpus(snapshot, options)) {
        if (!gpu.has_gpudirect()) {
            findings.push_back(no_gpudirect(gpu));
        }
    }
    if (!snapshot.gpus.items.empty()) {
        return findings;
    }
    if (is_gb10_machine(snapshot.pci_gpus)) {
        findings.push_back(gb10_has_no_gpudirect(snapshot.pci_gpus[0].address.text()));
    }
    if (snapshot.gpus.state == SurveyState::timed_out) {
        findings.push_back(survey_hung("CUDA", snapshot.gpus.problem));
    } else if (snapshot.gpus.state != SurveyState::not_asked || snapshot.pci_gpus.empty()) {
        findings.push_back(no_gpu(snapshot));
    }
    return findings;
}

Finding no_adapter(const Snapshot& snapshot) {
    const Remedy remedy =
        is_gb10_machine(snapshot.pci_gpus)
            ? Remedy{Actor::administrator, "attach a QSFP cable and reboot; without one a GB10 hides its adapter"}
            : Remedy{Actor::administrator, "if the machine has an adapter, load its driver, such as mlx5_ib"};
    return {Id::no_rdma_device,
            Severity::warning,
            "RDMA",
            "no RDMA adapter was found",
            {"/sys/class/infiniband lists none"},
            {remedy}};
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

Finding verbs_missing(const std::string& subject, const char* summary, std::string evidence, Severity severity) {
    return {Id::verbs_provider_missing,
            severity,
            subject,
            summary,
            {std::move(evidence)},
            {{Actor::administrator, "unless OFED supplies them", "sudo apt install libibverbs1 ibverbs-providers"}}};
}

Finding unusable_port(const Port& port) {
    const std::string subject = fmt::format("{}:{}", port.device, port.number);
    const auto fault = [&](Id id, Severity severity, const char* summary, std::vector<Remedy> fix) {
        return Finding{id, severity, subject, summary + (": " + port.detail), {}, std::move(fix)};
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

Findings judge_ports(const Snapshot& snapshot, const CheckOptions& options) {
    const auto ports = selected_ports(snapshot, options);
    Findings findings;
    for (const auto& device : snapshot.rdma_devices) {
        const bool selected =
            options.nics.empty() || std::count(options.nics.begin(), options.nics.end(), device.name) > 0;
        if (!selected ||
            std::any_of(ports.begin(), ports.end(), [&](const auto& port) { return port.device == device.name; })) {
            continue;
        }
        findings.push_back(device.accessible
                               ? verbs_missing(device.name, "libibverbs has no driver for this adapter",
                                               "the kernel lists it, and libibverbs does not", Severity::error)
                               : inaccessible(device.name, "its node in /dev/infiniband cannot be opened"));
    }
    bool any_ready = false;
    for (const auto& port : ports) {
        any_ready = any_ready || port.state == PortState::ready;
        if (port.state != PortState::ready) {
            findings.push_back(unusable_port(port));
        }
    }
    // While one port works, the others are merely unused.
    return any_ready ? at_most(Severity::info, findings) : findings;
}

Findings judge_adapters(const Snapshot& snapshot, const CheckOptions& options) {
    const auto& survey = snapshot.ports;
    Findings findings;
    if (snapshot.rdma_devices.empty() && survey.items.empty()) {
        findings.push_back(no_adapter(snapshot));
    }
    if (survey.state == SurveyState::timed_out) {
        findings.push_back(survey_hung("RDMA", survey.problem));
    } else if (survey.state == SurveyState::library_missing) {
        findings.push_back(verbs_missing("libibverbs", "libibverbs is not installed, so no device can be examined",
                                         survey.problem, findings.empty() ? Severity::error : Severity::info));
    } else if (survey.state == SurveyState::failed) {
        findings.push_back(
            {Id::worker_failed,
             Severity::warning,
             "peermem-worker",
             "the devices could not be examined",
             {survey.problem},
             {{Actor::administrator, "reinstall the tool", "sudo apt install --reinstall peermem-check"}}});
    } else {
        append(findings, judge_ports(snapshot, options));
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

Findings judge_hardware(const Snapshot& snapshot, const CheckOptions& options, const Plan& plan) {
    Findings findings = judge_gpus(snapshot, options);
    append(findings, judge_adapters(snapshot, options));
    for (const auto& gpu : plan.busy) {
        findings.push_back({Id::gpu_busy,
                            Severity::warning,
                            gpu.address.text(),
                            "other processes are using this GPU, so it was not tested",
                            {},
                            {{Actor::user, "to test it all the same", "peermem-check --gpu " + gpu.address.text()}}});
    }
    return findings;
}

}  // namespace peermem
