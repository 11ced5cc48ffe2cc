#include "repair/repair_plan.hpp"

#include <algorithm>

#include "machine/modules/names.hpp"
#include "os/ranges.hpp"
#include "rules/machine/acs.hpp"
#include "rules/modules/build_plan.hpp"
#include "rules/modules/loading.hpp"
#include "rules/modules/module_fit.hpp"

namespace peermem {

Repairs plan_repairs(const Snapshot& snapshot, const Findings& findings) {
    const auto has_fault = [&](std::initializer_list<Id> ids) {
        return std::ranges::any_of(
            findings, [&](const Finding& finding) { return !finding.is_info() && contains(ids, finding.id); });
    };
    Repairs repairs;
    const auto& tree = snapshot.tree;
    repairs.rebuild = tree && tree->has_our_source && build_obstacles(*tree).empty() &&
                      !ours_may_be_compatible(*tree) &&
                      has_fault({Id::peermem_stub, Id::symbol_version_mismatch, Id::module_unreadable,
                                 Id::peermem_not_built, Id::dkms_build_failed, Id::dkms_symvers_format});
    repairs.load = snapshot.running.client() == nullptr && bans_in_effect(snapshot).empty() &&
                   (repairs.rebuild || (has_fault({Id::peermem_not_loaded}) && !load_candidates(snapshot).empty()));
    repairs.lift_memlock =
        has_id(findings, Id::memlock) && !snapshot.privileges.memlock_lifted && !snapshot.platform.is_container();
    repairs.bridges = bridges_to_clear(snapshot, pair_devices(snapshot, {}));
    return repairs;
}

std::optional<std::string> reason_gpus_may_be_in_use(const Snapshot& snapshot) {
    const auto& gpus = snapshot.gpus.items;
    if (const auto* busy = find_first(gpus, [](const Gpu& gpu) { return gpu.other_users > 0; })) {
        return "the GPU " + busy->address.text() + " is in use";
    }
    if (const auto* client = snapshot.running.client(); client != nullptr && client->references > 0) {
        return "GPU memory is registered with an adapter";
    }
    if (snapshot.running.find(gpu_driver_module) != nullptr &&
        gpus.size() < snapshot.devices.pci.matching(&PciFunction::is_gpu).size()) {
        return "CUDA does not list every GPU, so one may be in use";
    }
    return std::nullopt;
}

std::optional<std::string> reason_to_keep_acs(const Snapshot& snapshot) {
    const PciTree& pci = snapshot.devices.pci;
    if (snapshot.platform.is_virtual) {
        return "this is a virtual machine, where ACS is set by the host and must stay enabled";
    }
    if (snapshot.platform.is_container()) {
        return "this is a container, which cannot see who else uses the machine";
    }
    if (snapshot.devices.timed_out) {
        return "the PCI devices could not be read";
    }
    if (const auto given = pci.matching(&PciFunction::is_given_to_vfio); !given.empty()) {
        return given[0]->address.text() + " is bound to VFIO, which relies on the isolation";
    }
    if (!pci.matching(&PciFunction::is_data_direct).empty()) {
        return "Data Direct needs its own ACS pattern, which rdma_topo sets";
    }
    return reason_gpus_may_be_in_use(snapshot);
}

}  // namespace peermem
