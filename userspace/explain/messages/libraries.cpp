// NVSHMEM, UCX, NIXL, GDRCopy and libfabric.

#include "explain/messages/messages.hpp"

namespace peermem {
namespace {

Finding ucx_without_cuda() {
    return Finding(Id::ucx_without_cuda, "UCX")
        .with_summary("UCX has not loaded its CUDA modules, and treats GPU memory as host memory.")
        .with_remedies(
            {{Actor::user,
              "Use a UCX with CUDA, check UCX_MODULE_DIR, and keep cuda_copy in UCX_TLS. To list its CUDA transports",
              "ucx_info -d | grep -i cuda"}});
}

}  // namespace

std::vector<LogMessage> library_messages() {
    using enum Actor;
    return {
        // NVSHMEM, and DeepEP above it.
        {.patterns = {"GPU cannot map UAR", "cannot allocate mlx5dv_devx_uar", "NIC_HANDLER=cpu requires GDRCopy"},
         .finding = fatal(
             Id::ibgda_unavailable, "NVSHMEM",
             "The GPU is not allowed to map the adapter's doorbell page, so IBGDA skips the adapter. The GPU driver "
             "most likely lacks PeerMappingOverride=1.")},
        {.patterns = {"cudaHostRegister with IoMemory failed", "ibgda_nic_mem_gpu_map failed",
                      "with GPU as handler failed"},
         .finding = Finding(Id::ibgda_unavailable, "NVSHMEM")
                        .with_summary(
                            "The GPU is not allowed to map the adapter's doorbell page. IBGDA then needs the CPU and "
                            "GDRCopy, and is slower.")
                        .given(Circumstance::asked_for),
         .weight = Weight::suspect},
        {.patterns = {"cannot allocate buffer on the specified memory type", "is not enumerated as an mlx5 device",
                      "does not support all necessary atomic operations",
                      R"(is not supported \(expected HCA interface)"},
         .finding =
             Finding(Id::ibgda_unavailable, "NVSHMEM")
                 .with_summary(
                     "IBGDA skips an adapter, because it is not a ConnectX or cannot keep its queues in GPU memory.")
                 .with_remedies(
                     {{user, "Check the adapters and the driver, and name the right adapters in NVSHMEM_HCA_LIST",
                       "peermem-check --passive --expect ibgda"}})
                 .given(Circumstance::asked_for),
         .weight = Weight::suspect},
        {.patterns = {"init failed for transport: IBGDA", R"(ibgda_create_\w+ failed)", "create DCT share err",
                      "that supports GPU-initiated communication is found", R"(ibgda_get_state\(\))",
                      "IBGDA not enabled by host lib", "Unable to register memory for IBGDA",
                      R"(ibgda\.cpp:\d+: (?:non-zero status|NULL value))", "init failed for remote transport: ibgda"},
         .finding = fatal(Id::ibgda_unavailable, "NVSHMEM",
                          "NVSHMEM could not set up IBGDA, which DeepEP needs between nodes.")
                        .with_remedies({{user, "Find out what is missing", "peermem-check --passive --expect ibgda"},
                                        remedy::allow_gpu_to_map_adapters()}),
         .weight = Weight::ambiguous},
        {.patterns = {"init failed for remote transport", "Unable to initialize any transports",
                      R"(Peer GPU \d+ is not accessible)", "nvshmem detect topo failed",
                      "nvshmem setup connections failed", "transport create ep failed"},
         .finding = fatal(Id::ibgda_unavailable, "NVSHMEM",
                          "NVSHMEM has no transport that reaches the other GPUs. Likely causes, in order: no "
                          "peer-memory module; no usable adapter; IBGDA is not set up.")
                        .with_remedies({{user, "Find out what is missing", "peermem-check --passive --expect ibgda"}}),
         .weight = Weight::ambiguous},
        {.patterns = {R"(DeepEP [\w ()-]{0,40}?timeout)", "DeepEP error: (?:CPU recv )?timeout"},
         .finding = Finding(Id::collective_timeout, "DeepEP")
                        .with_summary(
                            "DeepEP timed out waiting for other ranks. Likely causes, in order: a rank that failed "
                            "or is slow; RDMA packets lost because of a wrong GID index or adapter; a fault in IBGDA.")
                        .with_remedies({remedy::explain_all_ranks(), remedy::test_the_cluster()})},
        {.patterns = {"Bootstrap unable to load", "Bootstrap library dlopen failed",
                      R"(Unable to open the \S+ transport)", "Failed to load plugin from", "unsupported backend '",
                      "Plugin file does not exist"},
         .finding = Finding(Id::library_not_found, "plug-in")
                        .with_summary("A plug-in of NVSHMEM or NIXL, or a library that it needs, cannot be loaded."),
         .weight = Weight::ambiguous},
        {.patterns = {"device library version does not match", "returned an incompatible version",
                      "NVSHMEM provided an incompatible version"},
         .finding =
             Finding(Id::library_not_found, "NVSHMEM")
                 .with_summary("The program was built with a different NVSHMEM version from the one that it loaded.")},

        // UCX, and NIXL above it.
        {.patterns = {"VRAM memory is detected as host", "UCX is likely not configured with CUDA"},
         .finding = ucx_without_cuda().given(Circumstance::causes_failure)},
        {.patterns = {"UCX CUDA support was not found",
                      R"(transports? '(?:gdr_copy',')?cuda[^ ]* .{0,40}?not available)", "UCX was not built with CUDA"},
         .finding = ucx_without_cuda().given(Circumstance::asked_for),
         .weight = Weight::suspect},
        {.patterns = {LogPattern("not available, please use one or more of").preceded_by("network devices? .{0,200}")},
         .finding = Finding(Id::ucx_selection_wrong, "UCX_NET_DEVICES")
                        .given(Circumstance::causes_failure)
                        .with_summary("UCX_NET_DEVICES names devices that UCX does not find on this node.")
                        .with_remedies(
                            {{user, "Use the devices in the message, or let UCX choose", "unset UCX_NET_DEVICES"}})},
        {.patterns = {LogPattern("not available, please use one or more of")
                          .preceded_by("transports? '.{0,200}")
                          .not_preceded_by("transports? '(?:cuda|gdr_copy).{0,200}")},
         .finding = Finding(Id::ucx_selection_wrong, "UCX_TLS")
                        .with_summary("UCX_TLS names transports that are not available here. For an RDMA transport, "
                                      "this means that UCX finds no adapter or lacks its modules."),
         .weight = Weight::suspect},
        {.patterns = {"no usable transports/devices", R"( transport to [^ ]{1,80}(?: [^ ]+){0,2}: )",
                      "Destination is unreachable", "cannot find remote protocol for", "No zero-copy protocol found"},
         .finding =
             fatal(Id::ucx_selection_wrong, "UCX_TLS",
                   "UCX has no transport that reaches its peer with this kind of memory. Likely causes, in "
                   "order: UCX_TLS or UCX_NET_DEVICES excludes the transport; no adapter is visible; UCX lacks CUDA."),
         .weight = Weight::ambiguous},

        // GDRCopy.
        {.patterns = {"gdr_open error", "Is gdrdrv driver installed", R"(error opening driver \(errno)",
                      "gdrcopy requires gdrdrv", "Module gdrdrv not found", "could not insert 'gdrdrv'",
                      R"(gdrdrv\.ko.{0,40}?: (?:Invalid|Unknown|Operation))", R"(/dev/gdrdrv.{0,40}?[Nn]o such)",
                      "gdrdrv might be too old", "unable to open GDR driver"},
         .finding = fatal(Id::gdrcopy_unavailable, "GDRCopy",
                          "GDRCopy cannot open its driver. The module gdrdrv is not loaded, or /dev/gdrdrv is missing; "
                          "modprobe alone does not create it.")},
        {.patterns = {"gdr_open.{0,10}failed", "GDRCopy open call failed", "Failed to initialize GDRCopy",
                      "Failed to open libgdrapi", "GDRCopy library not found", "could not open gdr",
                      "transport 'gdr_copy' is not available"},
         .finding = Finding(Id::gdrcopy_unavailable, "GDRCopy"),
         .weight = Weight::suspect},
        {.patterns = {R"(gdr_pin_buffer.{0,120}?(?:failed|== \(?0))", R"(nvidia_p2p_get_pages\(va=.{0,160}?failed)",
                      "gdr_map.{0,80}?failed", "GDRCOPY failure", "Your GPU might not support GPUDirect RDMA",
                      R"(\] ioctl error \(errno=)"},
         .finding = fatal(Id::gdrcopy_unavailable, "GDRCopy",
                          "GDRCopy could not pin or map GPU memory. Likely causes, in order: a GPU without GPUDirect; "
                          "a gdrdrv built for another driver; a full BAR1; managed or VMM memory.")
                        .with_remedies({remedy::run_the_check()})},

        // libfabric, under aws-ofi-nccl.
        {.patterns = {"NET/OFI Unable to register memory", "NET/OFI Could not register memory",
                      "NET/OFI Couldn't register memory",
                      R"(Unable to register MR.{0,80}?(?:Bad address|Invalid argument|not supported))",
                      R"(fi_mr_reg\w* failed)"},
         .finding =
             Finding(Id::efa_failed, "libfabric")
                 .with_summary("libfabric could not register memory. Likely causes, in order: a libfabric too old for "
                               "NCCL 2.19 and later; a limit on locked memory; no GPUDirect in the EFA driver.")
                 .with_remedies(
                     {remedy::update_efa(),
                      {user, "As a workaround for an old libfabric", "export FI_EFA_SET_CUDA_SYNC_MEMOPS=0"}}),
         .event = LogEvent::ofi_registration_failed},
        {.patterns = {"NET/OFI .{0,60}?completed with error", "Unresponsive receiver", "Unreachable remote"},
         .finding =
             Finding(Id::efa_failed, "libfabric")
                 .with_summary(
                     "A transfer through libfabric failed. Likely causes, in order: a peer that died; a security group "
                     "that does not allow all traffic from and to itself; nodes in different availability zones.")
                 .with_remedies({remedy::explain_all_ranks(),
                                 {administrator,
                                  "Give the security group inbound and outbound rules that name the group itself"}}),
         .event = LogEvent::ofi_transfer_failed},
        {.patterns = {"GDR disabled on GDR-supported instance", "EFA provider requires at least libfabric",
                      "fi_getinfo: -61", R"(libfabric's EFA provider is operating in a condition)",
                      R"(Libfabric EFA provider has encountered an internal error)",
                      "NET/OFI Couldn't (?:open|create|allocate|enable)", "Insufficient Libfabric devices"},
         .finding = Finding(Id::efa_failed, "libfabric")},
        {.patterns = {"WARN NET/OFI ", R"(:efa:\w+:.{0,80}?<warn>)",
                      R"(fi_(?:getinfo|domain|endpoint|enable|av_insert|cq_read|writedata)\S* failed)"},
         .finding = Finding(Id::efa_failed, "libfabric").given(Circumstance::unconfirmed),
         .weight = Weight::suspect,
         .unless = LogEvent::ofi_unavailable},
    };
}

}  // namespace peermem
