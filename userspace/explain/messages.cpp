// Log messages that mean the same whatever else the log says. To teach `explain` one, add an entry or a pattern
// here, and a case to tests/logs/spellings.txt.

#include "explain/messages.hpp"

#include "machine/host/kernel_messages.hpp"

namespace peermem {

Finding harmless(const char* subject, const char* why) {
    return Finding(Id::harmless_line, subject).with_note(why);
}

const std::vector<LogMessage>& log_messages() {
    using enum Actor;
    // Of two entries with the same id, the first that matches gives the wording.
    static const std::vector<LogMessage> messages{
        {.patterns = {"compiled without IB peer memory"},
         .finding = Finding(Id::peermem_stub, "nvidia_peermem"),
         .event = LogEvent::stub},
        {.patterns = {"disagrees about version of symbol ib_", "disagrees about version of symbol nvidia_p2p",
                      "peermem: disagrees about version", "peer_mem: disagrees about version",
                      "no symbol version for nvidia_p2p", "no symbol version for ib_", "peermem: version magic",
                      "peer_mem: version magic", R"(peer_memory_client \(err -22\))"},
         .finding = Finding(Id::symbol_version_mismatch, "nvidia_peermem")
                        .with_remedies({{administrator, "Find out which symbols differ, then rebuild the module",
                                         "peermem-check symbols"}}),
         .event = LogEvent::wrong_crc},
        // The kernel also calls a symbol unknown when only its version differs.
        {.patterns = {"Unknown symbol nvidia_p2p", R"("nvidia_p2p_.{0,120}?undefined)",
                      "Could not get list of nvidia symbols"},
         .finding = Finding(Id::nvidia_symbols_missing, "nvidia")
                        .with_summary("The NVIDIA driver's symbols were not found for this kernel.")
                        .with_remedies({{administrator, "Check that nvidia.ko is built for this kernel and is readable",
                                         "modinfo -n nvidia"}}),
         .unless = LogEvent::wrong_crc},
        {.patterns = {"Key was rejected by service", "Required key not available", "with unavailable key is rejected",
                      "unsigned module is rejected", "unsigned module loading is restricted"},
         .finding = Finding(Id::secure_boot_key, "Secure Boot")},
        {.patterns = {kernel_message::duplicate_symbol}, .finding = Finding(Id::duplicate_symbol, "kernel log")},
        {.patterns = {"Driver/library version mismatch", "NVRM: API mismatch"},
         .finding = Finding(Id::reload_needed, "nvidia")},
        {.patterns = {R"(ib_invalidate_peer_memory\+0x)", R"(nv_get_p2p_free_callback\+0x)",
                      R"(nv_mem_put_pages.{0,120}?\+0x)", R"(nv_mem_get_pages.{0,120}?\+0x)"},
         .finding = Finding(Id::peermem_deadlock, "nvidia_peermem")
                        .with_note("Old releases deadlock between the RDMA stack's invalidation and the GPU driver.")
                        .with_remedies({{administrator, "Reboot, then update OFED and the peer-memory module"}})},
        {.patterns = {"Your kernel headers for kernel", "kernel headers for this kernel do",
                      "/build: No such file or directory"},
         .finding = Finding(Id::kernel_headers_missing, "DKMS")},
        {.patterns = {"parse error in symbol dump file"},
         .finding = Finding(Id::dkms_symvers_format, "DKMS").with_remedies({remedy::install_our_module()})},
        {.patterns = {"Bad return status for module build"},
         .finding = Finding(Id::dkms_build_failed, "DKMS")
                        .with_summary("DKMS could not build a module. Likely causes, in order: no GPU driver for this "
                                      "kernel; no OFED headers; a change in the kernel's API.")
                        .with_remedies({{administrator, "Analyse the make.log that the message names",
                                         "peermem-check explain /var/lib/dkms/*/*/build/make.log"}})},
        {.patterns = {"autoinstall for kernel.{0,120}?fail"},
         .finding = Finding(Id::next_kernel_unready, "DKMS")
                        .with_summary("The kernel that was being installed will boot without some of its modules.")},
        {.patterns = {"no CUDA-capable device is detected", "couldn't communicate with the NVIDIA driver",
                      "Found no NVIDIA driver", "No devices were found"},
         .finding = Finding(Id::no_gpu, "CUDA")
                        .with_note("The driver is not loaded, or the GPU was not passed into the container.")
                        .given(Circumstance::causes_failure)},
        {.patterns = {"busy or unavailable"},
         .finding = Finding(Id::gpu_busy, "CUDA")
                        .with_summary("The GPU is in exclusive mode, and another process is using it.")
                        .given(Circumstance::causes_failure)},
        {.patterns = {"has fallen off the bus", "Unable to determine the device handle for GPU"},
         .finding =
             Finding(Id::hardware_missing, "GPU")
                 .with_summary("A GPU has fallen off the PCIe bus.")
                 .with_remedies({{administrator,
                                  "Power-cycle the machine. If it happens again, check power, cooling and the card"}})
                 .ruling_out_all_causes()},
        {.patterns = {"no userspace device-specific driver found", "couldn't open config directory",
                      "couldn't load driver.{0,120}?mlx5", "does not support the kernel ABI",
                      "WARN dlvsym failed on ibv_"},
         .finding = Finding(Id::verbs_provider_missing, "libibverbs"),
         .event = LogEvent::no_provider},
        {.patterns = {"Failed to open device", "/dev/infiniband': No such file", "NET/IB : Unable to open device",
                      "Couldn't get context for the device"},
         .finding = Finding(Id::rdma_device_inaccessible, "RDMA").given(Circumstance::causes_failure)},
        {.patterns = {"No IB devices found", "Failed to get IB devices list", "Did not detect devices",
                      "no active IB device"},
         .finding = Finding(Id::no_rdma_device, "RDMA")
                        .with_summary("The program found no RDMA device that it can use.")
                        .with_remedies({{user, "Find out whether a driver or a library is missing, or a port is down",
                                         "peermem-check --passive"}})
                        .given(Circumstance::causes_failure)},
        {.patterns = {"event : port error", "event: port error"},
         .finding = Finding(Id::port_down, "RDMA")
                        .with_summary("An RDMA port lost its link while the job was running.")
                        .with_remedies({{administrator, "Check the cable, the switch's log and the port counters",
                                         "rdma statistic"}})},
        {.patterns = {kernel_message::keys_exhausted},
         .finding = Finding(Id::nic_mkeys_exhausted, "mlx5").given(Circumstance::causes_failure)},
        {.patterns = {"can't alloc VA space for mapping"}, .finding = Finding(Id::bar1_too_small, "BAR1")},
        {.patterns = {R"(DMAR: \[DMA )", "IO_PAGE_FAULT", "arm-smmu-v3.{0,120}?event 0x10 received"},
         .finding = Finding(Id::iommu_translating, "IOMMU")
                        .with_summary("The IOMMU blocked a device's DMA access. If that device is a GPU or an RDMA "
                                      "adapter, address translation is breaking GPUDirect.")
                        .given(Circumstance::causes_failure)},
        {.patterns = {"mlx5_core .{0,120}?PCIe bandwidth, limited by"},
         .finding = Finding(Id::pcie_link_downtrained, "mlx5")
                        .with_summary("The adapter's PCIe link is slower than the adapter supports.")
                        .with_remedies({{administrator, "Find out whether the slot is slower or the link is degraded",
                                         "sudo peermem-check topo"}})},
        {.patterns = {R"(RDMA Disabled for GPU.{0,120}?\(distance)"},
         .finding = Finding(Id::gpu_nic_distant, "NCCL")
                        .with_summary("NCCL does not use GPUDirect for a GPU and an adapter that share no PCIe switch. "
                                      "For distant pairs that is the right choice.")
                        .with_remedies({{user, "List each GPU's nearest adapter", "peermem-check topo"}}),
         .event = LogEvent::distant},
        {.patterns = {"no socket interface found", "NET/Socket : no interface found", "NET/IB : No IP interface found",
                      "No interface found in the same subnet"},
         .finding = Finding(Id::socket_ifname_wrong, "NCCL_SOCKET_IFNAME")
                        .with_summary("NCCL found no network interface to start on. No running interface with an "
                                      "address matches NCCL_SOCKET_IFNAME, or reaches the other nodes.")},
        {.patterns = {"local GID ::,"},
         .finding =
             Finding(Id::gid_index_wrong, "NCCL_IB_GID_INDEX")
                 .with_summary("The GID index in use names an empty entry of this port's GID table.")
                 .with_remedies(
                     {{user, "Give the port's interface an IP address, and let NCCL 2.21 or later choose the index",
                       "unset NCCL_IB_GID_INDEX"}})},
        {.patterns = {"connect incompatible devices", "device is incompatible with the local",
                      "IB device .{0,120}?not found", "not available, please use one or more of"},
         .finding = Finding(Id::hca_selection_wrong, "RDMA")
                        .with_summary("The selected adapters do not exist on this node, or mix InfiniBand with RoCE.")},
        {.patterns = {" mismatch: local="}, .finding = Finding(Id::perftest_size_mismatch, "perftest")},
        {.patterns = {R"(Out of bounds values : +\d+\s*FAILED)"},
         .finding = Finding(Id::data_mismatch, "nccl-tests")
                        .with_summary("A collective completed, but with wrong values.")
                        .with_remedies({remedy::test_the_cluster()})},
        {.patterns = {"Couldn't connect to ", "ssh: connect to host", "unable to reliably start one or more daemons"},
         .finding = Finding(Id::peer_unreachable, "TCP")},
        {.patterns = {"reference to 'MPI::", "ompi_mpi_cxx_op_intercept", "undefined symbol: _ZN3MPI"},
         .finding = Finding(Id::mpi_cxx_link, "linker")},
        {.patterns = {"error while loading shared libraries",
                      "symbol lookup error: ", "ImportError: lib.{0,120}?cannot open shared object",
                      R"(libtorch_cuda\.so: undefined symbol)", R"(' not found \(required by)",
                      R"(libnccl\.so.{0,120}?=> not found)", R"(libmpi\.so.{0,120}?=> not found)"},
         .finding = Finding(Id::library_not_found, "loader")},
        {.patterns = {"cannot find -lmpi", "cannot find -lnccl", R"(mpi\.h: No such file)", R"(nccl\.h: No such file)",
                      "undefined reference to 'nccl"},
         .finding =
             Finding(Id::library_not_found, "linker")
                 .with_summary("The build cannot find MPI or NCCL.")
                 .with_remedies(
                     {{user, "Install their development packages, and set MPI_HOME and NCCL_HOME. To see where MPI is",
                       "mpicc -show"}})},

        // Messages that only look alarming.
        {.patterns = {"dlvsym failed on mlx5dv_", "Failed to open libmlx5"},
         .finding = harmless(
             "libmlx5", "Only ConnectX-8's Data Direct needs these symbols from rdma-core 54; GPUDirect does not.")},
        {.patterns = {"No plugin found", "Could not find: libnccl-", "Plugin load.{0,120}?libnccl-",
                      "Failed to find nccl.{0,120}?Plugin"},
         .finding = harmless("NCCL plug-ins", "The plug-ins are optional, and NCCL has InfiniBand and RoCE built in.")},
        {.patterns = {"Authorization required, but no authorization"},
         .finding = harmless("X11", "hwloc looks for a display when MPI starts, and the job does not need one.")},
        {.patterns = {"module verification failed", "taints kernel"},
         .finding = harmless("kernel taint",
                             "The kernel prints it for every out-of-tree module, and still loads the module.")},
        {.patterns = {"GB10, 1, 1"},
         .finding =
             harmless("Gen1 x1", "A GB10's GPU reaches memory over NVLink-C2C, so no data crosses that PCIe link.")},
        {.patterns = {"Write combining is not supported"},
         .finding = harmless("write combining", "It is not known to limit bandwidth.")},
        {.patterns = {"jobserver unavailable"},
         .finding = harmless("make", "It only means that the build ran on one CPU.")},
        {.patterns = {"Conflicting CPU frequency values"},
         .finding = harmless("CPU frequency", "It concerns only perftest's clock, and -F turns it off.")},
        {.patterns = {R"(destroy_process_group\(\) was not called)"},
         .finding = harmless("PyTorch's exit", "The program ended without cleaning up, but that is not why it ended.")},
        {.patterns = {"event : client reregistration", "event: client reregistration"},
         .finding =
             harmless("client reregistration", "The subnet manager restarted or changed, and connections continue."),
         .event = LogEvent::benign_event},
        {.patterns = {"couldn't load driver"},
         .finding = harmless("libibverbs", "That driver is for another vendor's adapter."),
         .unless = LogEvent::no_provider},
    };
    return messages;
}

}  // namespace peermem
