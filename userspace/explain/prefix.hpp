#pragma once

// What launchers and log collectors put before each line.

#include <cstdint>
#include <optional>
#include <string_view>

namespace peermem {

// clang-format off
inline constexpr const char* line_prefix_pattern =
    R"(\[pod/[^\]\n]*\] )"                           // kubectl
    R"(|\[(?:rank|default)\d*\]:)"                   // PyTorch and torchrun
    R"(|\[\d[^\]\n]*\]<std(?:out|err|diag)>:)"       // mpirun
    R"(|\([^)\n]*pid=[^)\n]*\) )"                    // Ray
    R"(|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S* )"         // a timestamp
    R"(|... .\d \d\d:\d\d:\d\d [^:\n]*: )"           // the journal
    R"(| *\d+: )";                                   // srun
// clang-format on

// Takes off all prefixes, however many there are.
std::string_view without_prefix(std::string_view line);

// From the text before a message: the rank that printed it, and the kernel's seconds since boot.
std::optional<uint32_t> rank_in(std::string_view before);
std::optional<double> uptime_in(std::string_view before);

}  // namespace peermem
