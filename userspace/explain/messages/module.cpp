// Building and loading modules: ours, NVIDIA's and OFED's.

#include "explain/messages/messages.hpp"
#include "machine/host/kernel_messages.hpp"

namespace peermem {

std::vector<LogMessage> module_messages() {
    using enum Actor;
    return {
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
        {.patterns =
             {R"(disagrees about version of symbol (?:_+ib_|mlx[45]_|rdma_|uverbs_|iw_cm|nvme_|auxiliary))",
              R"(Unknown symbol (?:mlx_)?backport_dependency_symbol)",
              R"(Unknown symbol _*(?:ib|rdma|mlx5|uverbs)_\w+ \(err -22\))",
              R"(could not insert '(?:mlx[45]_\w+|ib_\w+|rdma_\w+|nvmet?_rdma|rpcrdma|rds_rdma|efa|irdma|bnxt_re)': (?:Invalid argument|Unknown symbol))"},
         .finding =
             Finding(Id::symbol_version_mismatch, "RDMA")
                 .with_summary("Modules of two RDMA stacks are mixed: one is OFED's, and the other the kernel's own.")
                 .with_remedies({{administrator, "Find out which stack each module is from", "peermem-check symbols"},
                                 remedy::build_ofed("")}),
         .unless = LogEvent::wrong_crc},
        // The kernel also calls a symbol unknown when only its version differs.
        {.patterns = {"Unknown symbol nvidia_p2p", R"("nvidia_p2p_.{0,120}?undefined)",
                      "Could not get list of nvidia symbols", R"(nv-p2p\.h: No such file)", "Module nvidia not found",
                      "Cannot locate nvidia modules"},
         .finding = Finding(Id::nvidia_symbols_missing, "nvidia")
                        .with_summary("The NVIDIA driver's symbols were not found for this kernel.")
                        .with_remedies({{administrator, "Check that nvidia.ko is built for this kernel and is readable",
                                         "modinfo -n nvidia"}}),
         .unless = LogEvent::wrong_crc},
        {.patterns = {"Key was rejected by service", "Required key not available", "with unavailable key is rejected",
                      "unsigned module is rejected", "unsigned module loading is restricted",
                      "not signed by a key that is trusted"},
         .finding = Finding(Id::secure_boot_key, "Secure Boot")},
        {.patterns = {kernel_message::duplicate_symbol}, .finding = Finding(Id::duplicate_symbol, "kernel log")},
        {.patterns = {"Driver/library version mismatch", "driver/library version mismatch", "NVRM: API mismatch",
                      "Could not unload NVIDIA driver kernel modules"},
         .finding = Finding(Id::reload_needed, "nvidia")},
        {.patterns = {R"(ib_invalidate_peer_memory\+0x)", R"(nv_get_p2p_free_callback\+0x)",
                      R"(nv_mem_put_pages.{0,120}?\+0x)", R"(nv_mem_get_pages.{0,120}?\+0x)"},
         .finding = Finding(Id::peermem_deadlock, "nvidia_peermem")
                        .with_note("Old releases deadlock between the RDMA stack's invalidation and the GPU driver.")
                        .with_remedies({{administrator, "Reboot, then update OFED and the peer-memory module"}})},
        {.patterns = {"Your kernel headers for kernel", "kernel headers for this kernel do",
                      "/build: No such file or directory", "Could not resolve Linux kernel version",
                      "Unable to find the kernel source tree", "Unable to locate package linux-headers",
                      "Unable to find a match: kernel-(?:headers|devel)", "kernel source for this kernel does not"},
         .finding = Finding(Id::kernel_headers_missing, "DKMS")},
        {.patterns = {"parse error in symbol dump file"},
         .finding = Finding(Id::dkms_symvers_format, "DKMS").with_remedies({remedy::install_our_module()})},
        {.patterns = {"Bad return status for module build", "Failed to build MLNX_OFED",
                      "Failed to install mlnx-ofed-kernel", "Failed to build mlnx-ofa_kernel",
                      "The nvidia kernel module was not created",
                      R"(An error occurred while performing the step: "Building kernel modules)"},
         .finding = Finding(Id::dkms_build_failed, "DKMS")
                        .with_summary("DKMS could not build a module. Likely causes, in order: no GPU driver for this "
                                      "kernel; no OFED headers; a change in the kernel's API.")
                        .with_remedies({{administrator, "Analyse the make.log that the message names",
                                         "peermem-check explain /var/lib/dkms/*/*/build/make.log"}})},
        {.patterns = {"autoinstall for kernel.{0,120}?fail"},
         .finding = Finding(Id::next_kernel_unready, "DKMS")
                        .with_summary("The kernel that was being installed will boot without some of its modules.")},

        // OFED, and the operators that install it.
        {.patterns = {LogPattern(" does not exist").preceded_by(R"(Module (?:mlx5_|ib_|rdma_)\w+)"),
                      R"(Module (?:mlx5_|ib_|rdma_)\w+ not found)", "which is not a part of MLNX_OFED",
                      "does not have drivers available for this kernel", "Detected driver update, but the modules",
                      "was built for kernel .{0,80}?you are running"},
         .finding =
             fatal(Id::ofed_not_built, "OFED", "The RDMA stack's modules are not built for the running kernel.")},
        {.patterns = {"waiting for mellanox ofed and nvidia drivers", "MOFED drivers are not ready",
                      "Waiting for MOFED to be installed", "error validating MOFED"},
         .finding =
             Finding(Id::ofed_not_built, "gpu-operator")
                 .with_summary("gpu-operator is waiting for OFED, and loads no peer-memory module until OFED is ready.")
                 .with_remedies({{administrator,
                                  "Deploy network-operator's driver, or set "
                                  "driver.rdma.useHostMofed=true if the host has OFED"}}),
         .weight = Weight::suspect},
        {.patterns = {R"(Loading HCA driver and Access Layer: *\[FAILED)",
                      R"(Loading Mellanox \w+ (?:HCA )?driver: *\[FAILED)"},
         .finding = Finding(Id::log_unexplained, "log")
                        .with_summary(
                            "OFED could not load its modules, and only dmesg has the reason. Likely causes, in order: "
                            "they are not built for this kernel; another RDMA stack is loaded; Secure Boot.")
                        .with_remedies({remedy::read_kernel_log()}),
         .weight = Weight::ambiguous},
        {.patterns = {LogPattern(" is in use").preceded_by(R"(Module (?:ib_|mlx5_|rdma_)\w+)"),
                      R"(Unloading HCA driver: *\[FAILED)"},
         .finding =
             Finding(Id::reload_needed, "OFED")
                 .with_summary("The RDMA stack cannot be restarted, because another module or a program uses it.")},
        {.patterns = {"failed to load nvidia-peermem module", "Failed to load nv_peer_mem"},
         .finding = Finding(Id::peermem_not_loaded, "nvidia_peermem")
                        .with_summary("The peer-memory module could not be loaded; dmesg has the kernel's reason."),
         .weight = Weight::ambiguous},
        {.patterns = {R"(peermem': Exec format error)", R"(peer_mem': Exec format error)",
                      R"(peermem\.ko.{0,120}?: Invalid module format)",
                      R"(peer_mem\.ko.{0,120}?: Invalid module format)"},
         .finding = Finding(Id::symbol_version_mismatch, "nvidia_peermem"),
         .weight = Weight::ambiguous},

        // What the peer-memory modules themselves print.
        {.patterns = {kernel_message::invalid_context},
         .finding = Finding(Id::peermem_invalid_context, "nvidia_peermem")},
        {.patterns = {"error -12 while calling nvidia_p2p_get_pages"}, .finding = Finding(Id::bar1_too_small, "BAR1")},
        {.patterns = {R"( while calling nvidia_p2p_(?:get|dma_map)_pages)"},
         .finding =
             Finding(Id::gpu_mr_bad_address, "ibv_reg_mr")
                 .with_summary("The GPU driver refused to pin or map GPU memory for the adapter. Likely causes, in "
                               "order: managed or VMM memory; a GPU without GPUDirect; a full BAR1; no PCIe path.")
                 .with_remedies({remedy::run_the_check()}),
         .weight = Weight::ambiguous},
        {.patterns = {"peermem: the RDMA stack refused the client"},
         .finding = Finding(Id::peermem_not_loaded, "peermem")
                        .with_summary("Our module was refused, because another peer-memory module is registered under "
                                      "the same name.")
                        .with_remedies(
                            {{administrator, "Keep one of the two modules. To see the other", "lsmod | grep peer"}})},
        {.patterns = {R"(peermem: \w+=-?\d+ is invalid)", R"(peermem: \w+ is a counter and cannot be set)"},
         .finding = Finding(Id::peermem_not_loaded, "peermem")
                        .with_summary("Our module refused one of its parameters.")
                        .with_remedies({{administrator, "Correct the parameter. To see where it is set",
                                         "grep -r peermem /etc/modprobe.d"}})},
        {.patterns = {"peermem: unknown GPU .{0,40}?version", R"(peermem: the GPU driver gave \d+ pages)"},
         .finding = Finding(Id::gpu_mr_bad_address, "peermem")
                        .with_summary("Our module refused to register GPU memory, because the GPU driver returned data "
                                      "in a format that the module was not built for.")
                        .with_remedies({remedy::rebuild_our_module()})},
        {.patterns = {"peermem: the GPU driver refused to unpin", "peermem: GPU memory stays pinned"},
         .finding =
             Finding(Id::bar1_too_small, "peermem")
                 .with_summary("The GPU driver refused to unpin memory, so that memory still occupies the BAR1 window.")
                 .with_remedies({remedy::read_kernel_log()})
                 .given(Circumstance::unconfirmed)},
    };
}

}  // namespace peermem
