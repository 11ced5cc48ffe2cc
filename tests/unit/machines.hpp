#pragma once

// Healthy machines for the rules, which each test then spoils in one way.

#include <fmt/core.h>

#include <functional>

#include "commands/steps/proof.hpp"
#include "findings/diagnosis.hpp"
#include "machine/modules/names.hpp"
#include "rules/table.hpp"

namespace peermem {

using Ids = std::vector<std::string>;

inline Ids ids(Findings findings) {
    order_by_cause(findings);
    Ids names;
    for (const auto& finding : findings) {
        names.push_back(fmt::format("{} {}", name_of(finding.severity), name_of(finding.id)));
    }
    return names;
}

inline ModuleFile module_file(const std::string& name, const std::string& path) {
    ModuleFile module;
    module.name = name;
    module.path = path;
    module.license = "Dual MIT/GPL";
    module.built_for_kernel = "6.8.0";
    module.architecture = "x86_64";
    module.build_id = "1111";
    module.imports["module_layout"] = Crc{9};
    return module;
}

inline ModuleFile client_for(const ModuleTree& tree, const std::string& path) {
    ModuleFile client = module_file(client_module, path);
    for (const auto* provider : {&tree.rdma_provider, &tree.gpu_provider}) {
        for (const auto& [name, offer] : provider->value().exports) {
            client.imports[name] = offer.crc;
        }
    }
    return client;
}

inline ModuleTree healthy_tree() {
    ModuleTree tree;
    tree.kernel = "6.8.0";
    tree.architecture = "x86_64";
    tree.has_headers = tree.has_our_source = true;
    tree.rdma_provider = module_file("ib_uverbs", "ib_uverbs.ko");
    for (const char* name : {symbol::register_client, symbol::unregister_client, symbol::umem_get_peer}) {
        tree.rdma_provider->exports[name] = {Crc{1}, false};
    }
    tree.gpu_provider = module_file("nvidia", "nvidia-current-open.ko");
    tree.gpu_provider->version = "580.65.06";
    for (const char* name : {symbol::get_pages, symbol::put_pages, symbol::map_pages, symbol::unmap_pages,
                             symbol::get_persistent, symbol::put_persistent}) {
        tree.gpu_provider->exports[name] = {Crc{2}, true};
    }
    tree.ours = client_for(tree, "peermem.ko");
    return tree;
}

inline LoadedModule loaded(const std::string& name, const std::string& module_version = "") {
    return {name, module_version, "1111", {}, 0, {}};
}

inline PciAddress at(std::string_view text) {
    return PciAddress::parse(text).value();
}

// A root port, a switch, and under it the GPU at x9:00.0 and its adapter at xa:00.0.
inline void add_switch(std::vector<PciFunction>& functions, int x) {
    const auto add = [&](const char* rest, const char* parent, PortKind kind, uint16_t vendor, uint16_t class_code) {
        PciFunction& function = functions.emplace_back();
        function.address = at(fmt::format("{}{}", x, rest));
        if (parent != nullptr) {
            function.parent = at(fmt::format("{}{}", x, parent));
        }
        function.kind = kind;
        function.vendor = vendor;
        function.class_code = class_code;
        function.link_capable = function.link_now = {5, 16};
        function.acs = kind == PortKind::endpoint ? AcsState::absent : AcsState::present;
    };
    add("5:01.0", nullptr, PortKind::root_port, 0x8086, pci_id::bridge_class);
    add("6:00.0", "5:01.0", PortKind::upstream, 0x1000, pci_id::bridge_class);
    add("7:01.0", "6:00.0", PortKind::downstream, 0x1000, pci_id::bridge_class);
    add("7:02.0", "6:00.0", PortKind::downstream, 0x1000, pci_id::bridge_class);
    add("9:00.0", "7:01.0", PortKind::endpoint, pci_id::nvidia, 0x0302);
    add("a:00.0", "7:02.0", PortKind::endpoint, pci_id::mellanox, pci_id::infiniband_class);
}

inline void change_pci(Snapshot& machine, std::string_view address, const std::function<void(PciFunction&)>& change) {
    auto functions = machine.devices.pci.functions();
    for (auto& function : functions) {
        if (function.address == at(address)) {
            change(function);
        }
    }
    machine.devices.pci = PciTree(functions);
}

// Each GPU shares a switch with one adapter. The adapters are listed in the opposite order.
inline Snapshot healthy_machine(int pairs = 1) {
    Snapshot machine;
    machine.tree = healthy_tree();
    machine.privileges.may_load_modules = true;
    machine.running.release = "6.8.0";
    machine.running.modules[client_module] = loaded(client_module, "peermem-0.1.0");
    machine.running.memory_peers = {"nv_mem"};
    machine.gpus.state = machine.ports.state = ProbeState::answered;
    machine.host.emplace().uptime_seconds = 86400;
    machine.device_events.emplace();
    std::vector<PciFunction> functions;
    for (int i = 0; i < pairs; ++i) {
        add_switch(functions, i + 1);
        const auto nic = fmt::format("mlx5_{}", pairs - 1 - i);
        RdmaPort port{1, "ACTIVE", "LinkUp", false, 400, std::nullopt, false};
        port.counters = {{"link_downed", 0}};
        machine.gpus.items.push_back({at(fmt::format("{}9:00.0", i + 1)), i, "NVIDIA H100", false, true, false, 0});
        machine.devices.rdma.insert(machine.devices.rdma.begin(),
                                    {nic, at(fmt::format("{}a:00.0", i + 1)), true, true, {port}});
        machine.ports.items.insert(machine.ports.items.begin(), {nic, 1, PortState::ready, ""});
    }
    machine.devices.pci = PciTree(functions);
    return machine;
}

// Rail n has the interface railn, in the subnet 10.0.n.0/24.
inline Snapshot roce_machine(int pairs = 1) {
    Snapshot machine = healthy_machine(pairs);
    for (size_t i = 0; i < machine.devices.rdma.size(); ++i) {
        Interface& interface = machine.network.interfaces.emplace_back();
        const IpAddress address = IpAddress::parse(fmt::format("10.0.{}.1", i)).value();
        interface.name = fmt::format("rail{}", i);
        interface.running = true;
        interface.addresses = {{address, IpAddress::bits_before_ipv4 + 24}};
        RdmaPort& port = machine.devices.rdma[i].ports[0];
        port.is_ethernet = true;
        port.gids = {{3, GidKind::roce_v2, address, interface.name}};
        machine.ports.items[i].mtu = 4096;
    }
    machine.network.addresses_known = true;
    return machine;
}

inline Outcome passed(double gbps = 1, double seconds = 1) {
    const auto bytes = static_cast<uint64_t>(gbps * seconds * 1e9 / 8);
    return {Status::ok, Stage::verify, 0, "", bytes, bytes, seconds};
}

inline void pass_all(Run& run) {
    for (const auto* specs : {&run.plan.controls, &run.plan.proofs}) {
        for (const auto& spec : *specs) {
            for (const auto& step : run.plan.load_of(spec).steps) {
                run.transfers.push_back({passed(), spec, step});
            }
        }
    }
}

inline Run successful_run(const Snapshot& machine, const CheckOptions& options = {}) {
    Run run(options.passive ? RunKind::passive : RunKind::check, options);
    run.plan = plan_check(machine, options);
    pass_all(run);
    return run;
}

// It fails at its first step.
inline TransferResult& fail_transfer(Run& run, const TransferSpec& spec, const Outcome& outcome) {
    std::erase_if(run.transfers, [&](const TransferResult& result) { return result.spec == spec; });
    return run.transfers.emplace_back(TransferResult{outcome, spec, run.plan.load_of(spec).steps[0]});
}

inline Run failing_run(const Snapshot& machine, Status status, Stage stage, int error_number = 0) {
    Run run = successful_run(machine);
    fail_transfer(run, TransferSpec(run.transfers.back().spec), {status, stage, error_number, "why"});
    return run;
}

// The verdict and exit code, then the findings in their order.
inline Ids outcome(const Snapshot& machine, const Run& run) {
    const Diagnosis diagnosis = diagnose(machine, run);
    Ids lines{fmt::format("{} {}", name_of(diagnosis.verdict), static_cast<int>(diagnosis.exit_code))};
    for (const auto& finding : diagnosis.findings) {
        lines.push_back(
            fmt::format("{}{} {}", finding.follows ? "so " : "", name_of(finding.severity), name_of(finding.id)));
    }
    return lines;
}

inline Ids outcome(const Snapshot& machine, const CheckOptions& options = {}) {
    return outcome(machine, successful_run(machine, options));
}

inline CheckOptions passively() {
    CheckOptions options;
    options.passive = true;
    return options;
}

}  // namespace peermem
