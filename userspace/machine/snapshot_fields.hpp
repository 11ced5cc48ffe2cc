#pragma once

// The keys of a stored snapshot. They are a public interface: see docs/fleets.md before changing one.

#include "machine/snapshot.hpp"
#include "os/json_fields.hpp"

namespace peermem {

void fields(auto& field, Link& it) {
    field("generation", it.generation);
    field("width", it.width);
}

void fields(auto& field, PcieErrors& it) {
    field("correctable", it.correctable);
    field("nonfatal", it.nonfatal);
    field("fatal", it.fatal);
}

void fields(auto& field, PciFunction& it) {
    field("address", it.address);
    field("parent", it.parent);
    field("vendor", it.vendor);
    field("device", it.device);
    field("class_code", it.class_code);
    field("name", it.name);
    field("driver", it.driver);
    field("numa_node", it.numa_node);
    field("iommu_domain", it.iommu_domain);
    field("responds", it.responds);
    field("kind", it.kind);
    field("link_capable", it.link_capable);
    field("link_now", it.link_now);
    field("max_payload", it.max_payload);
    field("acs", it.acs);
    field("acs_control", it.acs_control);
    field("ats_enabled", it.ats_enabled);
    field("bar1_bytes", it.bar1_bytes);
    field("bar1_largest", it.bar1_largest);
    field.optional("errors", it.errors);
    field.optional("subsystem", it.subsystem);
}

inline void fields(json::Writer& field, PciTree& it) {
    field("functions", it.functions());
}

inline void fields(json::Reader& field, PciTree& it) {
    auto functions = json::get<std::vector<PciFunction>>(field.object, "functions");
    try {
        it = PciTree(std::move(functions));
    } catch (const Malformed& error) {
        throw Malformed(std::string(": ") + error.what());
    }
}

void fields(auto& field, Gid& it) {
    field("index", it.index);
    field("kind", it.kind);
    field("address", it.address);
    field("interface", it.interface);
}

void fields(auto& field, PartitionKey& it) {
    field("slot", it.slot);
    field("key", it.key);
}

void fields(auto& field, Bond::Member& it) {
    field("interface", it.interface);
    field("is_up", it.is_up);
}

void fields(auto& field, Bond& it) {
    field("members", it.members);
    field("balances", it.balances);
}

void fields(auto& field, RdmaPort& it) {
    field("number", it.number);
    field("state", it.state);
    field("physical_state", it.physical_state);
    field("is_ethernet", it.is_ethernet);
    field("gbps", it.gbps);
    field("gids", it.gids);
    field("lacks_full_membership", it.lacks_full_membership);
    field.optional("nccl_pkey", it.nccl_pkey);
    field.optional("first_full_pkey", it.first_full_pkey);
    field.optional("counters", it.counters);
    field.optional("bond", it.bond);
}

void fields(auto& field, RdmaDevice& it) {
    field("name", it.name);
    field("pci", it.pci);
    field("accessible", it.accessible);
    field("speaks_infiniband", it.speaks_infiniband);
    field("ports", it.ports);
    field.optional("model", it.model);
    field.optional("board_id", it.board_id);
    field.optional("firmware", it.firmware);
    field.optional("is_virtual_function", it.is_virtual_function);
    field.optional("physical_function", it.physical_function);
}

void fields(auto& field, Devices& it) {
    field("pci", it.pci);
    field("rdma", it.rdma);
    field("timed_out", it.timed_out);
    field.optional("stalled_file", it.stalled_file);
}

void fields(auto& field, InterfaceAddress& it) {
    field("address", it.address);
    field("prefix", it.prefix);
}

void fields(auto& field, Interface& it) {
    field("name", it.name);
    field("running", it.running);
    field("mtu", it.mtu);
    field("guards_arp", it.guards_arp);
    field("addresses", it.addresses);
}

void fields(auto& field, Network& it) {
    field("addresses_known", it.addresses_known);
    field("interfaces", it.interfaces);
}

void fields(auto& field, Variable& it) {
    field("value", it.value);
    field("origin", it.origin);
}

void fields(auto& field, TopologyFile& it) {
    field("ancestors", it.ancestors);
    field("problem", it.problem);
}

void fields(auto& field, JobSettings& it) {
    field("variables", it.variables);
    field("ignored", it.ignored);
    field("nccl_versions", it.libraries.nccl_versions);
    field.optional("looked_for", it.looked_for);
    field.optional("ucx_has_cuda", it.libraries.ucx_has_cuda);
    field.optional("has_gdrcopy", it.libraries.has_gdrcopy);
    field.optional("topology", it.topology);
}

void fields(auto& field, KernelRecord& it) {
    field("seconds", it.seconds);
    field("text", it.text);
}

void fields(auto& field, KernelEvent& it) {
    field("kind", it.kind);
    field("record", it.record);
}

void fields(auto& field, DeviceEvent& it) {
    field("kind", it.kind);
    field("device", it.device);
    field("xid", it.xid);
    field("count", it.count);
    field("last", it.last);
}

void fields(auto& field, HostState& it) {
    field("uptime_seconds", it.uptime_seconds);
    field("shm_bytes", it.shm_bytes);
    field("open_files_limit", it.open_files_limit);
    field("cma_total_bytes", it.cma_total_bytes);
    field("cma_free_bytes", it.cma_free_bytes);
    field("peer_mapping_override", it.peer_mapping_override);
    field("has_gdrcopy_device", it.has_gdrcopy_device);
}

void fields(auto& field, Platform& it) {
    field("gb10", it.gb10);
    field("is_virtual", it.is_virtual);
    if constexpr (std::is_same_v<decltype(field), json::Reader&>) {
        // The oldest snapshots describe the system only by these two keys.
        bool is_container = false;
        bool is_ubuntu = false;
        field.optional("is_container", is_container);
        field.optional("is_ubuntu", is_ubuntu);
        it.system.container = is_container ? Container::docker : it.system.container;
        it.system.host = it.system.image = is_ubuntu ? Distribution::ubuntu : it.system.host;
    }
    field("has_smmu", it.system.has_smmu);
    field.optional("host_distribution", it.system.host);
    field.optional("image_distribution", it.system.image);
    field.optional("container", it.system.container);
    field.optional("has_gpu_operator", it.system.has_gpu_operator);
    field.optional("has_network_operator", it.system.has_network_operator);
    field("product", it.product);
    field("host_name", it.host_name);
}

void fields(auto& field, Privileges& it) {
    field("may_load_modules", it.may_load_modules);
    field("memlock_limit", it.memlock_limit);
    field("may_lock_any_amount", it.may_lock_any_amount);
    field("memlock_lifted", it.memlock_lifted);
}

void fields(auto& field, Settings& it) {
    field("prefer_ours", it.prefer_ours);
    field("on_hold", it.on_hold);
    field.optional("problem", it.problem);
}

void fields(auto& field, ProofSubject& it) {
    field("gpu", it.gpu);
    field("nic", it.nic);
    field("path", it.path);
}

void fields(auto& field, FailedProof& it) {
    fields(field, it.subject);
    field("cause", it.cause);
    field("detail", it.detail);
    field("time", it.time);
}

void fields(auto& field, ProofRecord& it) {
    field("failures", it.failures);
    field("problem", it.problem);
}

void fields(auto& field, LoadedModule& it) {
    field("name", it.name);
    field("version", it.version);
    field("build_id", it.build_id);
    field("holders", it.holders);
    field("references", it.references);
    field("counters", it.counters);
}

void fields(auto& field, RunningKernel& it) {
    field("release", it.release);
    field("modules_seen", it.modules_seen);
    field("modules", it.modules);
    field("memory_peers", it.memory_peers);
    field("enforces_signatures", it.enforces_signatures);
}

void fields(auto& field, Export& it) {
    field("crc", it.crc);
    field("gpl_only", it.gpl_only);
}

void fields(auto& field, ModuleFile& it) {
    field("path", it.path);
    field("readability", it.readability);
    field("problem", it.problem);
    field("name", it.name);
    field("version", it.version);
    field("license", it.license);
    field("built_for_kernel", it.built_for_kernel);
    field("architecture", it.architecture);
    field("build_id", it.build_id);
    field("is_signed", it.is_signed);
    field("exports", it.exports);
    field("imports", it.imports);
    field.optional("import_crcs_unknown", it.import_crcs_unknown);
}

void fields(auto& field, ModuleTree& it) {
    field("kernel", it.kernel);
    field("architecture", it.architecture);
    field("has_headers", it.has_headers);
    field("has_our_source", it.has_our_source);
    field("gpu_header", it.gpu_header);
    field("rdma_provider", it.rdma_provider);
    field("gpu_provider", it.gpu_provider);
    field("mlx5", it.mlx5);
    field("ours", it.ours);
    field("other_clients", it.other_clients);
    field("last_sync", it.last_sync);
    field.optional("is_ofed_installed", it.is_ofed_installed);
    field.optional("has_ofed_modules", it.has_ofed_modules);
}

void fields(auto& field, ModuleBan& it) {
    field("module", it.module);
    field("kind", it.kind);
    field("file", it.file);
}

void fields(auto& field, Port& it) {
    field("device", it.device);
    field("number", it.number);
    field("state", it.state);
    field("detail", it.detail);
    field("mtu", it.mtu);
    field("takes_dma_buf", it.takes_dma_buf);
    field.optional("lacks_paging", it.lacks_paging);
    field.optional("data_direct", it.data_direct);
    field.optional("effective_gbps", it.effective_gbps);
}

void fields(auto& field, Gpu& it) {
    field("address", it.address);
    field("ordinal", it.ordinal);
    field("name", it.name);
    field("integrated", it.integrated);
    field("supports_rdma", it.supports_rdma);
    field("supports_dma_buf", it.supports_dma_buf);
    field("supports_vmm_rdma", it.supports_vmm_rdma);
    field("other_users", it.other_users);
}

template <class Item>
void fields(auto& field, Probe<Item>& it) {
    field("state", it.state);
    field("problem", it.problem);
    field("items", it.items);
}

void fields(auto& field, Snapshot& it) {
    field("running", it.running);
    field("tree", it.tree);
    field("next_tree", it.next_tree);
    field("running_has_peer_api", it.running_has_peer_api);
    field.optional("module_bans", it.module_bans);
    field("settings", it.settings);
    field.optional("proofs", it.proofs);
    field("platform", it.platform);
    field("privileges", it.privileges);
    field("devices", it.devices);
    field("network", it.network);
    field("job", it.job);
    field("kernel_events", it.kernel_events);
    field.optional("device_events", it.device_events);
    field.optional("host", it.host);
    field("gpus", it.gpus);
    field("ports", it.ports);
}

}  // namespace peermem
