// Signs that mean the same whatever else the log says.

#include "explain/rules/log_analysis.hpp"

namespace peermem {
namespace {

struct Meaning {
    LogEvent event;
    Id id;
    const char* subject;
    const char* summary;
    Actor actor;
    const char* action;
    const char* command = "";
    Severity severity = Severity::error;
};

constexpr Actor admin = Actor::administrator;
constexpr Actor user = Actor::user;

// Of two rows with one id, the first that is seen gives the words.
constexpr Meaning meanings[]{
    {LogEvent::stub, Id::peermem_stub, "nvidia_peermem",
     "NVIDIA's module was built before the RDMA stack was there, and is empty", admin,
     "build one against the stack that is installed now", "sudo apt install peermem-dkms"},
    {LogEvent::wrong_crc, Id::symbol_version_mismatch, "nvidia_peermem",
     "the module was built against another RDMA stack, GPU driver or kernel than the one that runs", admin,
     "see which, then build it again", "peermem-check symbols"},
    {LogEvent::no_gpu_symbols, Id::nvidia_symbols_missing, "nvidia",
     "the GPU driver's symbols were not found for this kernel", admin,
     "see that nvidia.ko is built for this kernel and can be read", "modinfo -n nvidia"},
    {LogEvent::key_rejected, Id::secure_boot_key, "Secure Boot",
     "the kernel enforces module signatures, and does not trust this module's key", admin,
     "enrol the DKMS key (on Ubuntu /var/lib/shim-signed/mok/MOK.der), and reboot",
     "sudo mokutil --import /var/lib/dkms/mok.pub"},
    {LogEvent::duplicate_export, Id::duplicate_symbol, "kernel log",
     "a module was refused because a loaded one already exports the same symbols", admin,
     "keep only one of the two: on Jetson nvidia or nvidia-p2p, elsewhere one RDMA stack and one GPU driver"},
    {LogEvent::driver_replaced, Id::reload_needed, "nvidia",
     "the GPU driver was replaced on disk, and the kernel still runs the old one", admin, "reboot", "sudo reboot"},
    {LogEvent::client_in_a_stack, Id::peermem_deadlock, "nvidia_peermem",
     "a task is stuck in the peer-memory module; old ones deadlock between the RDMA stack's invalidation and the GPU "
     "driver",
     admin, "reboot, then update OFED and the peer-memory module"},
    {LogEvent::no_headers, Id::kernel_headers_missing, "DKMS",
     "the kernel's headers are not installed, so no module can be built for it", admin,
     "install those of the kernel that is named; for the running one", "sudo apt install linux-headers-$(uname -r)"},
    {LogEvent::bad_symvers, Id::dkms_symvers_format, "DKMS",
     "the build was given a list of symbols in a format that this kernel no longer reads", admin,
     "use a module whose build writes the list for each kernel", "sudo apt install peermem-dkms"},
    {LogEvent::build_failed, Id::dkms_build_failed, "DKMS",
     "a module's build failed. Unless a cause stands above, suspect in this order: no GPU driver for this kernel, no "
     "OFED "
     "headers, a change in the kernel's API",
     admin, "the make.log that it names will tell", "peermem-check explain /var/lib/dkms/*/*/build/make.log"},
    {LogEvent::autoinstall_failed, Id::next_kernel_unready, "DKMS",
     "the kernel that was being installed will boot without some of its modules", admin, "before rebooting, see which",
     "dkms status", Severity::warning},
    {LogEvent::no_gpu, Id::no_gpu, "CUDA", "CUDA sees no GPU: the driver is not loaded, or the GPU was not passed in",
     user, "check CUDA_VISIBLE_DEVICES, and whether the driver runs", "nvidia-smi"},
    {LogEvent::gpu_busy, Id::gpu_busy, "CUDA", "the GPU takes only one process, and another has it", user, "see which",
     "nvidia-smi"},
    {LogEvent::gpu_lost, Id::hardware_missing, "GPU", "a GPU has fallen off the PCI bus", admin,
     "power the machine off and on; if it recurs, check power, cooling and the card"},
    {LogEvent::no_provider, Id::verbs_provider_missing, "libibverbs",
     "the kernel has RDMA devices, and libibverbs has no driver that fits them", Actor::container_operator,
     "install it where the program runs; the host's copy does not count", "apt install ibverbs-providers"},
    {LogEvent::cannot_open, Id::rdma_device_inaccessible, "RDMA", "the program may not open the adapter",
     Actor::container_operator, "pass the devices in, as with --device /dev/infiniband; on a host, load ib_uverbs"},
    {LogEvent::no_adapter, Id::no_rdma_device, "RDMA", "the program found no RDMA device that it can use", user,
     "tell a missing driver from a missing library or a port that is down", "peermem-check --passive"},
    {LogEvent::port_lost, Id::port_down, "RDMA", "a port lost its link while the job ran", admin,
     "check the cable and the switch's log; see the counters", "rdma statistic"},
    {LogEvent::keys_exhausted, Id::nic_mkeys_exhausted, "mlx5",
     "the adapter has run out of memory keys, so no more memory can be registered", admin,
     "find the programs that hold many regions", "rdma resource"},
    {LogEvent::bar1_full, Id::bar1_too_small, "BAR1", "the GPU has no room left in BAR1, its window on the PCIe bus",
     user, "register less, or enable Resizable BAR; see its size", "nvidia-smi -q -d MEMORY"},
    {LogEvent::iommu_fault, Id::iommu_translating, "IOMMU",
     "the IOMMU refused a device's access, as it does when it translates traffic between GPU and adapter", admin,
     "if the device named is a GPU or an adapter, boot with iommu=pt"},
    {LogEvent::link_limited, Id::pcie_link_downtrained, "mlx5",
     "the adapter's PCIe link is slower than the adapter can be", admin,
     "see whether the slot or the link's training is the reason", "sudo peermem-check topo", Severity::warning},
    {LogEvent::distant, Id::gpu_nic_distant, "NCCL",
     "NCCL leaves GPUDirect off for a GPU and an adapter that share no PCIe switch; for far pairs that is right", user,
     "see each GPU's nearest adapter", "peermem-check topo", Severity::info},
    {LogEvent::no_interface, Id::socket_ifname_wrong, "NCCL_SOCKET_IFNAME",
     "no running interface with an address matches NCCL_SOCKET_IFNAME, or reaches the other nodes", user,
     "correct or unset it, on every node; list the names", "ip -brief address"},
    {LogEvent::gid_empty, Id::gid_index_wrong, "NCCL_IB_GID_INDEX",
     "the slot of the GID table that is in use is empty on this port", user,
     "give the port's interface an address, and let NCCL 2.21 or later choose the slot", "unset NCCL_IB_GID_INDEX"},
    {LogEvent::wrong_device, Id::hca_selection_wrong, "RDMA",
     "the adapters that were selected do not exist here, or mix InfiniBand with RoCE", user,
     "get the value that selects the right ones", "peermem-check --passive --json | jq -r .nccl_ib_hca"},
    {LogEvent::perftest_options, Id::perftest_size_mismatch, "perftest",
     "the two ends of perftest were started with different options", user,
     "give both the same, or let one command start both", "peermem-check transfer HOST"},
    {LogEvent::wrong_values, Id::data_mismatch, "nccl-tests", "the collective completed with wrong values", user,
     "find the node and the path that corrupt", "mpirun --map-by ppr:1:node peermem-check cluster"},
    {LogEvent::no_server, Id::peer_unreachable, "TCP",
     "the other machine did not answer over TCP, so RDMA was never tried", user,
     "check its address, that its side was started first, and any firewall"},
    {LogEvent::mpi_cxx, Id::mpi_cxx_link, "linker",
     "Open MPI's header pulls in its C++ bindings, and their library is not linked", user,
     "link with -lmpi_cxx, or leave the bindings out by compiling with -DOMPI_SKIP_MPICXX"},
    {LogEvent::library_missing, Id::library_not_found, "loader",
     "the program cannot start, since a library is missing or of another version than it was built with", user,
     "add its folder to LD_LIBRARY_PATH on every node (mpirun needs -x LD_LIBRARY_PATH); see what is found",
     "ldd PROGRAM"},
    {LogEvent::header_missing, Id::library_not_found, "linker", "the build cannot find MPI or NCCL", user,
     "install their development packages, and set MPI_HOME and NCCL_HOME; see where MPI is", "mpicc -show"},
};

struct Harmless {
    LogEvent event;
    const char* subject;
    const char* why;
};

constexpr Harmless harmless[]{
    {LogEvent::direct_symbol, "libmlx5",
     "only ConnectX-8's Data Direct needs these symbols of rdma-core 54; GPUDirect does not"},
    {LogEvent::no_plugin, "NCCL plug-ins", "they are optional, and NCCL has InfiniBand and RoCE built in"},
    {LogEvent::no_display, "X11", "hwloc looks for a display when MPI starts; the job needs none"},
    {LogEvent::taints, "kernel taint", "the kernel says this of any module from outside its tree, and loads it"},
    {LogEvent::idle_link, "Gen1 x1", "a GB10 reaches memory over NVLink-C2C; no data crosses that PCIe link"},
    {LogEvent::write_combining, "write combining", "it is not known to limit any rate"},
    {LogEvent::jobserver, "make", "it only means that the build ran on one CPU"},
    {LogEvent::cpu_frequency, "CPU frequency", "it concerns only perftest's clock; -F silences it"},
    {LogEvent::unclean_exit, "PyTorch's exit", "the program ended without tidying up; it is not why it ended"},
    {LogEvent::benign_event, "client reregistration", "the subnet manager restarted or changed; connections go on"},
};

}  // namespace

void check_direct_events(LogAnalysis& analysis) {
    for (const auto& [event, id, subject, summary, actor, action, command, severity] : meanings) {
        // The kernel also calls a symbol unknown when only its version differs.
        if (const auto* line = analysis.first(event);
            line != nullptr && !(event == LogEvent::no_gpu_symbols && analysis.has(LogEvent::wrong_crc))) {
            analysis.add({id, severity, subject, summary, {}, {{actor, action, command}}}, {line});
        }
    }
    for (const auto& [event, subject, why] : harmless) {
        analysis.add_harmless(subject, why, analysis.first(event));
    }
    if (!analysis.has(LogEvent::no_provider)) {
        analysis.add_harmless("libibverbs", "that driver is for another maker's adapter",
                              analysis.first(LogEvent::other_provider));
    }
}

}  // namespace peermem
