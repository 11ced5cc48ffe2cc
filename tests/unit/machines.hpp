#pragma once

// Healthy machines for the rules, which each test then spoils in one way.

#include <fmt/format.h>

#include "machine/names.hpp"
#include "rules/verdict.hpp"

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

// Each GPU shares a switch with one adapter. The adapters are listed in the opposite order.
inline Snapshot healthy_machine(int pairs = 1) {
    Snapshot machine;
    machine.tree = healthy_tree();
    machine.may_load_modules = true;
    machine.running.release = "6.8.0";
    machine.running.modules[client_module] = loaded(client_module, "peermem-0.1.0");
    machine.gpus.state = machine.ports.state = SurveyState::answered;
    for (int i = 0; i < pairs; ++i) {
        const auto address = PciAddress::parse(fmt::format("{}9:00.0", i + 1)).value();
        const auto nic = fmt::format("mlx5_{}", pairs - 1 - i);
        const auto bridge = fmt::format("switch{}", i);
        machine.pci_gpus.push_back({address, 0x2330, {"root", bridge, address.text()}});
        machine.gpus.items.push_back({address, i, "NVIDIA H100", false, true, false, 0});
        machine.rdma_devices.insert(machine.rdma_devices.begin(), {nic, {"root", bridge, nic}, true});
        machine.ports.items.insert(machine.ports.items.begin(), {nic, 1, PortState::ready, ""});
    }
    return machine;
}

inline Run successful_run(const Snapshot& machine, const CheckOptions& options = {}) {
    Run run;
    run.options = options;
    run.plan = make_plan(machine, options);
    for (const auto* jobs : {&run.plan.controls, &run.plan.proofs}) {
        for (const auto& job : *jobs) {
            for (const auto operation : {Operation::write, Operation::read}) {
                for (const auto direction : {Direction::in, Direction::out}) {
                    run.transfers.push_back(
                        {job, operation, direction, Status::ok, Stage::verify, 0, "", 2 << 20, 2 << 20, 1});
                }
            }
        }
    }
    return run;
}

// The last job ends at its first transfer.
inline Run failing_run(const Snapshot& machine, Status status, Stage stage, int error_number = 0) {
    Run run = successful_run(machine);
    run.transfers.resize(run.transfers.size() - transfers_per_job + 1);
    run.transfers.back() = {
        run.transfers.back().job, Operation::write, Direction::in, status, stage, error_number, "why"};
    return run;
}

}  // namespace peermem
