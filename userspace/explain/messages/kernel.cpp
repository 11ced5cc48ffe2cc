// Messages about devices from the kernel and its drivers.

#include "explain/messages/messages.hpp"
#include "machine/host/kernel_messages.hpp"

namespace peermem {

std::vector<LogMessage> kernel_messages() {
    using enum Actor;
    return {
        {.patterns = {"has fallen off the bus", "Unable to determine the device handle for (?:GPU|gpu)", "GPU is lost",
                      "fallen off the bus and is not responding"},
         .finding =
             Finding(Id::hardware_missing, "GPU")
                 .with_summary("A GPU has fallen off the PCIe bus.")
                 .with_remedies({{administrator,
                                  "Power-cycle the machine. If it happens again, check power, cooling and the card"}})
                 .ruling_out_all_causes()},
        {.patterns = {kernel_message::keys_exhausted},
         .finding = Finding(Id::nic_mkeys_exhausted, "mlx5").given(Circumstance::causes_failure)},
        {.patterns = {R"(CmaTotal: +0 kB\s*CmaFree: +[1-9]\d{5,} kB)"},
         .finding = Finding(Id::kho_pin_fails, "kernel")},
        {.patterns = {"can't alloc VA space for mapping", "No address space left for BAR1"},
         .finding = Finding(Id::bar1_too_small, "BAR1")},
        {.patterns = {kernel_message::intel_iommu_fault, kernel_message::amd_iommu_fault,
                      kernel_message::arm_iommu_fault},
         .finding = Finding(Id::iommu_translating, "IOMMU")
                        .with_summary("The IOMMU blocked a device's DMA access. If that device is a GPU or an RDMA "
                                      "adapter, address translation is breaking GPUDirect.")
                        .given(Circumstance::causes_failure)},
        {.patterns = {"mlx5_core .{0,120}?PCIe bandwidth, limited by"},
         .finding = Finding(Id::pcie_link_downtrained, "mlx5")
                        .with_summary("The adapter's PCIe link is slower than the adapter supports.")
                        .with_remedies({{administrator, "Find out whether the slot is slower or the link is degraded",
                                         "sudo peermem-check topo"}})},
        {.patterns = {"uncorrectable ECC error", "uncorrectable NVLink error", "GPU requires reset",
                      "over nvlink or a hardware error"},
         .finding = Finding(Id::gpu_xid, "GPU")
                        .with_remedies({{administrator, "Find the GPU and its Xid", "sudo dmesg | grep Xid"}}),
         .unless = LogEvent::xid},
        {.patterns = {kernel_message::gpu_init_failed, "rm_init_adapter failed",
                      "This PCI I/O region assigned to your NVIDIA device is invalid"},
         .finding = fatal(Id::no_gpu, "NVRM", "The driver could not initialise a GPU.")
                        .with_remedies({remedy::power_cycle_gpu()})},
        {.patterns = {R"(Out of memory \[NV_ERR_NO_MEMORY\])"},
         .finding = Finding(Id::gpu_out_of_memory, "GPU")
                        .with_note("Where the GPU shares the system's memory, as on a GB10, other programs and the "
                                   "page cache count too.")},
        {.patterns = {R"(SXid \(PCI:.{0,40}?, Fatal)"},
         .finding =
             Finding(Id::nvlink_fabric_unready, "NVSwitch")
                 .with_summary("An NVSwitch has reported a fatal error. This is a fault of NVLink, not of the network.")
                 .with_remedies(
                     {{administrator, "Reboot the machine. If it happens again, have its GPU board tested"}})},
        {.patterns = {"Will cause a leak of a command resource", "in pre-initializing state, aborting",
                      "in initializing state, aborting", "mlx5_init_one failed", "mlx5_load_one failed",
                      LogPattern("failed with error -")
                          .preceded_by(R"(mlx5_core.{0,20}? probe (?:of \S+|with driver mlx5_core) )"),
                      LogPattern("High temperature").preceded_by("mlx5.{0,160}"),
                      R"(synd 0x\w+: (?:firmware internal error|High temperature))",
                      "Got async event ?: local catastrophic error", "async fatal event: local catastrophic error"},
         .finding = Finding(Id::adapter_failed, "mlx5")
                        .with_summary("The adapter's firmware has failed, or is not responding to its driver.")
                        .with_remedies({remedy::power_cycle_adapter()})
                        .ruling_out_all_causes()},
        {.patterns = {R"(Port module event\[error\])"},
         .finding =
             Finding(Id::port_down, "mlx5")
                 .with_summary("The adapter has rejected a cable or a transceiver.")
                 .with_remedies({{administrator, "Reseat it, or replace it with one that the adapter supports"}})},
    };
}

}  // namespace peermem
