#pragma once

// Kernel messages that both the live check and `explain` look for, as regular expressions.

namespace peermem::kernel_message {

inline constexpr const char* slot_power = "insufficient power on the PCIe slot";
inline constexpr const char* keys_exhausted = "CREATE_MKEY.{0,120}?(?:limits exceeded|no resources)";
inline constexpr const char* duplicate_symbol = "exports duplicate symbol (?:nvidia_p2p_|ib_)";

}  // namespace peermem::kernel_message
