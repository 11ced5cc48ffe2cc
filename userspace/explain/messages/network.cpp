// Messages about adapters, addresses and interfaces from NCCL, Gloo, perftest and libibverbs.

#include "explain/messages/messages.hpp"

namespace peermem {

std::vector<LogMessage> network_messages() {
    using enum Actor;
    return {
        {.patterns = {"no userspace device-specific driver found", "couldn't open config directory",
                      "couldn't load driver.{0,120}?mlx5", "does not support the kernel ABI",
                      "WARN dlvsym failed on ibv_", "Unable to dlopen libibverbs", "no driver found for uverbs"},
         .finding = Finding(Id::verbs_provider_missing, "libibverbs"),
         .event = LogEvent::no_provider,
         .is_about_machine = true},
        {.patterns = {"Failed to open device", "/dev/infiniband': No such file", "NET/IB : Unable to open device",
                      "Couldn't get context for the device", R"(ibv_open_device.{0,40}?failed)",
                      R"(/dev/infiniband/\w+.{0,20}?(?:does not exist|is not accessible|Permission denied))",
                      "rdma_create_event_channel failed"},
         .finding = Finding(Id::rdma_device_inaccessible, "RDMA").given(Circumstance::causes_failure)},
        {.patterns = {"No IB devices found", "Failed to get IB devices list", "Did not detect devices",
                      LogPattern("no active IB device").not_followed_by(" that supports GPU"), "No RDMA devices found",
                      "No available RNIC", "No IB devices? (?:is|are) available", "No NICs were assigned to our PE"},
         .finding = Finding(Id::no_rdma_device, "RDMA")
                        .with_summary("The program found no RDMA device that it can use.")
                        .with_remedies({{user, "Find out whether a driver or a library is missing, or a port is down",
                                         "peermem-check --passive"}})
                        .given(Circumstance::causes_failure)},
        {.patterns = {R"(Port number +\d+ state is)", "has no active ports",
                      LogPattern(" not active").preceded_by(R"(mlx5_\w+(?::\d)?(?: port| is))")},
         .finding = Finding(Id::port_down, "RDMA"),
         .weight = Weight::ambiguous},
        {.patterns = {"event : port error", "event: port error"},
         .finding = Finding(Id::port_down, "RDMA")
                        .with_summary("An RDMA port lost its link while the job was running.")
                        .with_remedies({{administrator, "Check the cable, the switch's log and the port counters",
                                         "rdma statistic"}})},
        {.patterns = {R"(RDMA Disabled for GPU.{0,120}?\(distance)"},
         .finding = Finding(Id::gpu_nic_distant, "NCCL")
                        .with_summary("NCCL does not use GPUDirect for a GPU and an adapter that share no PCIe switch. "
                                      "For distant pairs that is the right choice.")
                        .with_remedies({{user, "List each GPU's nearest adapter", "peermem-check topo"}}),
         .event = LogEvent::distant},
        {.patterns = {"no socket interface found", "NET/Socket : no interface found", "NET/IB : No IP interface found",
                      "No interface found in the same subnet", "No usable listening interface found",
                      "verify NCCL_OOB_NET_IFNAME", "is neither AF_INET"},
         .finding =
             Finding(Id::socket_ifname_wrong, "NCCL_SOCKET_IFNAME")
                 .with_summary(
                     "NCCL found no network interface for its bootstrap connections. No running interface with an "
                     "address matches NCCL_SOCKET_IFNAME, or reaches the other nodes.")},
        {.patterns = {"local GID ::,", "GID is NULL", "No suitable GID found", "has no GID table entries",
                      "Failed to query GID", R"(invalid gid\[\d+\])", R"(ibv_query_gid.{0,60}?failed)",
                      R"(failed in ncclIbRoceGetVersionNum)"},
         .finding =
             Finding(Id::gid_index_wrong, "NCCL_IB_GID_INDEX")
                 .with_summary("The GID index in use names an empty entry of this port's GID table.")
                 .with_remedies(
                     {{user, "Give the port's interface an IP address, and let NCCL 2.21 or later choose the index",
                       "unset NCCL_IB_GID_INDEX"}})},
        {.patterns = {"connect incompatible devices", "device is incompatible with the local",
                      "IB device .{0,120}?not found", "merge incompatible devices",
                      "merge net devices with different link_layer", "No matched device found",
                      "not find user specified HCA name", "has a different number of devices",
                      "Detected mixed local Net device counts"},
         .finding = Finding(Id::hca_selection_wrong, "RDMA")
                        .with_summary("The selected adapters do not exist on this node, differ between the nodes, or "
                                      "mix InfiniBand with RoCE.")},
        {.patterns = {" mismatch: local=", "Failed to exchange negotiation parameters",
                      "Failed to negotiate parameters"},
         .finding = Finding(Id::perftest_size_mismatch, "perftest")},
        {.patterns = {"Unable to find address for", "Unable to find interface for"},
         .finding = Finding(Id::socket_ifname_wrong, "GLOO_SOCKET_IFNAME")
                        .with_summary("Gloo found no address to listen on. GLOO_SOCKET_IFNAME names an interface that "
                                      "this node lacks, or that has no address.")},
        {.patterns = {"Unable to resolve hostname to a .local. address", "ss1.ss_family == ss2.ss_family",
                      "address family mismatch"},
         .finding = Finding(Id::socket_ifname_wrong, "GLOO_SOCKET_IFNAME")
                        .with_summary("Gloo could not find this host's address from its name, so other nodes may not "
                                      "reach it. GLOO_SOCKET_IFNAME must name the interface.")
                        .given(Circumstance::not_fatal),
         .weight = Weight::suspect},
        {.patterns = {"Accept: wrong (?:magic|type)", "received unexpected process identifier",
                      "Open MPI failed to TCP connect to a peer", "Open MPI detected an inbound MPI TCP connection"},
         .finding = Finding(Id::socket_ifname_wrong, "TCP")
                        .with_summary("A TCP connection did not reach the process that it was meant for. Most likely "
                                      "it used an address that several nodes have, such as docker0's.")},
        {.patterns = {"there is no valid pkey to use", "unable to find specified pkey"},
         .finding = Finding(Id::pkey_wrong, "P_Key")
                        .with_summary("The port is not a full member of the partition that the program requested.")},
        {.patterns = {"DMA-BUF is not supported on this GPU", "cuMemGetHandleForAddressRange.{0,40}?(?:error|failed)",
                      "Failed to retrieve dmabuf for", "Failed to export dma_buf",
                      "OFED stack does not support DMA-BUF", "DMA BUF supported required for GPU RDMA",
                      "mlx5dv_reg_dmabuf_mr failed"},
         .finding =
             fatal(Id::dma_buf_unavailable, "dma-buf", "GPU memory could not be exported or registered as a dma-buf.")},
        {.patterns = {"GPU does not support GPUDirect RDMA", "GPUDirect RDMA is not supported on this GPU"},
         .finding =
             fatal(Id::gpudirect_unsupported, "GPU", "This GPU has no GPUDirect RDMA. No kernel module can add it.")},
        {.patterns = {R"(Call to ibv_(?:create_[qc]p?q?|alloc_pd|set_ece|query_\w+|create_srq) failed)",
                      "Unable to create QP", "mlx5dv_create_qp failed", "Failed to create QP",
                      "ibv_post_(?:send|recv).{0,4} failed", "communicator encountered a fatal error",
                      "async fatal event"},
         .finding = Finding(Id::adapter_failed, "RDMA")
                        .with_summary("The adapter could not create a queue pair, or a queue pair failed. Likely "
                                      "causes, in order: an adapter that the job should not use, such as EFA or iWARP; "
                                      "a libibverbs that does not match the driver; the adapter's firmware.")
                        .with_remedies({{user, "Test the adapters, and leave those that fail out of NCCL_IB_HCA",
                                         "peermem-check transfer"},
                                        remedy::read_kernel_log()}),
         .weight = Weight::ambiguous},
        {.patterns = {"RDMA_CM_EVENT_(?:ADDR_ERROR|ROUTE_ERROR|UNREACHABLE)", "Unexpected CM event bl blka [137]"},
         .finding = Finding(Id::roce_unreachable, "RDMA")
                        .with_summary("The connection manager could not reach the remote port's address.")},
        {.patterns = {R"(Out of bounds values : +\d+\s*FAILED)"},
         .finding = Finding(Id::data_mismatch, "nccl-tests")
                        .with_summary("A collective completed, but with wrong values.")
                        .with_remedies({remedy::test_the_cluster()})},
        {.patterns = {"Couldn't connect to ", "ssh: connect to host", "unable to reliably start one or more daemons",
                      "Host key verification failed", "ssh: Could not resolve hostname",
                      "daemon has unexpectedly failed after launch", "has lost communication with a remote daemon",
                      "Unable to read (?:from|to) socket/rdma_cm",
                      "Failed to exchange data between server and clients"},
         .finding = Finding(Id::peer_unreachable, "TCP")},
    };
}

}  // namespace peermem
