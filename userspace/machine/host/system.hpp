#pragma once

#include "findings/system_kind.hpp"
#include "machine/host/job_settings.hpp"

namespace peermem {

// Relative to the root. Their parent directories also exist when the operators use the host's own drivers.
inline constexpr const char* gpu_operator_mark = "run/nvidia/driver/usr/bin";
inline constexpr const char* network_operator_mark = "run/mellanox/drivers/.driver-ready";

SystemKind read_system_kind(const fs::path& root, const Environment& environment);
// Infers the distribution from the kernel release, which is all that a container or a log shows of the host.
Distribution distribution_of_kernel(std::string_view release);

}  // namespace peermem
