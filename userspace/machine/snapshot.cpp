#include "machine/snapshot.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "machine/modules/module_index.hpp"
#include "machine/pci/pci_sysfs.hpp"
#include "machine/snapshot_file.hpp"
#include "os/child.hpp"
#include "os/error.hpp"

namespace peermem {
namespace {

Devices read_devices(const fs::path& root) {
    Devices devices;
    devices.rdma = read_rdma_devices(root);
    std::vector<PciAddress> adapters;
    for (const auto& device : devices.rdma) {
        if (device.pci) {
            adapters.push_back(*device.pci);
        }
    }
    devices.pci = read_pci_tree(root, adapters);
    return devices;
}

// In a child, because a wedged adapter can block a read of sysfs forever.
Devices read_live_devices(const Deadline& deadline) {
    const Fd answer(memfd_create("devices", MFD_CLOEXEC));
    if (!answer) {
        throw_errno("memfd_create");
    }
    Child child([&] {
        write_all(answer.get(), devices_text(read_devices("/")), "the devices");
        return 0;
    });
    // Several times what a large machine takes, and short enough to leave time for the rest.
    Watchdog watchdog(std::chrono::seconds(30));
    const auto exit_status = child.wait(watchdog, deadline);
    if (!exit_status && !watchdog.expired()) {
        throw out_of_time("while reading sysfs");
    }
    if (!exit_status) {
        const std::string file = child.last_open_file();
        return {{}, {}, true, file.starts_with("/sys/") ? file : ""};
    }
    if (!exit_status->succeeded()) {
        throw Malformed("reading its devices failed: " + child.output());
    }
    lseek(answer.get(), 0, SEEK_SET);
    return parse_devices(read_all(answer.get(), max_snapshot_bytes, Deadline(std::chrono::seconds(10))));
}

// The largest that fits into an Ethernet frame beside RoCE's headers, as the kernel calculates it.
uint16_t roce_mtu(const Interface* interface) {
    constexpr uint32_t headers = 96;
    uint16_t mtu = 4096;
    while (interface != nullptr && mtu >= 256 && mtu + headers > interface->mtu) {
        mtu /= 2;
    }
    return interface != nullptr && mtu >= 256 ? mtu : 0;
}

Port as_verbs_would_see(const RdmaDevice& device, const RdmaPort& port, const Network& network) {
    const auto in_state = [&](PortState state, const std::string& detail) {
        return Port{device.name, port.number, state, detail};
    };
    if (!device.speaks_infiniband) {
        return in_state(PortState::unsupported, port_problem::other_transport);
    }
    if (port.state != "ACTIVE") {
        return in_state(PortState::down,
                        port.state == "INIT" ? port_problem::no_subnet_manager : port_problem::no_link);
    }
    if (port.gids && port.gids->empty()) {
        return in_state(PortState::no_address, port_problem::no_gid);
    }
    if (port.lacks_full_membership) {
        return in_state(PortState::no_address, port_problem::no_partition);
    }
    Port ready = in_state(PortState::ready, port.is_ethernet ? "RoCE" : "InfiniBand");
    ready.mtu = port.is_ethernet ? roce_mtu(network.find(port.interface())) : 0;
    return ready;
}

Probe<Port> ports_from_sysfs(const Snapshot& snapshot) {
    Probe<Port> probe;
    for (const auto& device : snapshot.devices.rdma) {
        for (const auto& port : device.ports) {
            if (device.accessible && !port.state.empty()) {
                probe.items.push_back(as_verbs_would_see(device, port, snapshot.network));
            }
        }
    }
    return probe;
}

// So that a copied tree's findings read as the machine's own.
void remove_prefix(const fs::path& root, ModuleTree& tree) {
    const auto strip = [prefix = (fs::absolute(root) / "").string()](std::string& path) {
        if (path.starts_with(prefix)) {
            path.erase(0, prefix.size() - 1);
        }
    };
    for (auto* file : tree.files()) {
        strip(file->path);
    }
    if (tree.gpu_header) {
        strip(*tree.gpu_header);
    }
}

ModuleTree read_own_tree(const fs::path& root, const std::string& kernel) {
    ModuleTree tree = read_module_tree(root, kernel);
    remove_prefix(root, tree);
    return tree;
}

}  // namespace

const RdmaDevice* Devices::find(const std::string& name) const {
    const auto found = std::ranges::find_if(rdma, [&](const auto& device) { return device.name == name; });
    return found == rdma.end() ? nullptr : &*found;
}

const RdmaPort* Devices::find(const Port& port) const {
    const auto* device = find(port.device);
    if (device == nullptr) {
        return nullptr;
    }
    const auto found =
        std::ranges::find_if(device->ports, [&](const auto& other) { return other.number == port.number; });
    return found == device->ports.end() ? nullptr : &*found;
}

void refresh_running_kernel(const fs::path& root, Snapshot& snapshot) {
    std::vector<std::string> providers;
    if (const auto& tree = snapshot.tree) {
        providers = {tree->rdma_provider ? tree->rdma_provider->name : "",
                     tree->gpu_provider ? tree->gpu_provider->name : ""};
    }
    snapshot.running = read_running_kernel(root, providers);
}

Snapshot read_module_state(const fs::path& root) {
    Snapshot snapshot;
    if (const auto release = running_release(root); is_installed_kernel(root, release)) {
        snapshot.tree = read_own_tree(root, release);
    }
    refresh_running_kernel(root, snapshot);

    // A provider that is built into the kernel shows on disk only in the headers.
    const auto& tree = snapshot.tree;
    const bool disk_answers = tree && (tree->rdma_provider || tree->has_headers);
    if (!disk_answers && snapshot.running.client() == nullptr &&
        !list_directory(root / "sys/class/infiniband").empty()) {
        snapshot.running_has_peer_api = running_kernel_has_peer_api(root);
    }
    snapshot.settings = read_settings(root);
    snapshot.proofs = read_proof_record(root);
    snapshot.platform = read_platform(root, read_environment(root));
    snapshot.privileges = read_privileges(root);
    return snapshot;
}

Snapshot read_snapshot(const fs::path& root, const Deadline& deadline) {
    Snapshot snapshot = read_module_state(root);
    if (const auto kernels = installed_kernels(root); !kernels.empty() && kernels.back() != snapshot.running.release) {
        snapshot.next_tree = read_own_tree(root, kernels.back());
    }
    snapshot.devices = is_live(root) ? read_live_devices(deadline) : read_devices(root);
    snapshot.network = read_network(root);
    snapshot.job = read_job_settings(root, read_environment(root));
    snapshot.kernel_events = notable_events(KernelLog(root).read_records());
    snapshot.ports = ports_from_sysfs(snapshot);
    return snapshot;
}

}  // namespace peermem
