#pragma once

// Kernel messages that both the live check and `explain` look for, as regular expressions.

namespace peermem::kernel_message {

inline constexpr const char* slot_power = "insufficient power on the PCIe slot";
inline constexpr const char* keys_exhausted = "CREATE_MKEY.{0,120}?(?:limits exceeded|no resources)";
inline constexpr const char* duplicate_symbol = "exports duplicate symbol (?:nvidia_p2p_|ib_)";
inline constexpr const char* gpu_init_failed = "RmInitAdapter failed";
inline constexpr const char* adapter_fatal = R"(Fatal error \d+ detected)";
inline constexpr const char* adapter_unrecovered = "health recovery (?:failed|flow aborted)";
inline constexpr const char* adapter_recovered = "health recovery succeeded";
inline constexpr const char* adapter_stalled = "health compromised";
// mlx5 uses syslog severities, so 3 and below are errors.
inline constexpr const char* adapter_firmware_error = R"(Health issue observed.*severity\([0-3]\))";
inline constexpr const char* intel_iommu_fault = R"(DMAR: \[DMA )";
inline constexpr const char* amd_iommu_fault = "IO_PAGE_FAULT";
inline constexpr const char* arm_iommu_fault = "arm-smmu-v3.{0,120}?(?:event 0x10 received|event: F_TRANSLATION)";
inline constexpr const char* invalid_context = "detected invalid context";

}  // namespace peermem::kernel_message
