#pragma once

// What launchers and log keepers put before each line.

#include <cstdint>
#include <optional>
#include <string_view>

namespace peermem {

// Takes off those of Ray, torchrun, mpirun, srun, kubectl and the journal, however many there are.
std::string_view without_prefix(std::string_view line);

// From the text before a message: the rank that printed it, and the kernel's seconds since boot.
std::optional<uint32_t> rank_in(std::string_view before);
std::optional<double> uptime_in(std::string_view before);

}  // namespace peermem
