#pragma once

#include "findings/system_kind.hpp"
#include "machine/host/job_settings.hpp"

namespace peermem {

// Relative to the root. The directories above them also exist where the operators use the host's own drivers.
inline constexpr const char* gpu_operator_mark = "run/nvidia/driver/usr/bin";
inline constexpr const char* network_operator_mark = "run/mellanox/drivers/.driver-ready";

SystemKind read_system_kind(const fs::path& root, const Environment& environment);
// By the way that each names its kernels, which is all that a container or a log shows of the host.
Distribution distribution_of_kernel(std::string_view release);

}  // namespace peermem
