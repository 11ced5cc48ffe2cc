#pragma once

// Parses the prefixes that launchers and log collectors put before each line, to find which process printed it.

#include <cstdint>
#include <optional>
#include <string>

namespace peermem {

// clang-format off
// Prefixes that name a line's source.
inline constexpr const char* source_label_pattern =
    R"(\[pod/[^\]\n]*\] )"                                          // kubectl
    R"(|[a-z][\w.-]* +\| )"                                         // Docker Compose
    R"(| *\d+: )";                                                  // srun
// pdsh's prefix looks like any other word with a colon.
inline constexpr const char* host_label_pattern = R"((?:[a-z][a-z\d.-]*|[A-Za-z\d.-]*\d[A-Za-z\d.-]*): )";
inline constexpr const char* other_prefix_pattern =
    R"(\[(?:rank|default)\d*\]:)"                                   // PyTorch and torchrun
    R"(|\[\d[^\]\n]*\]<std(?:out|err|diag)>:)"                      // mpirun
    R"(|\([^)\n]*pid=[^)\n]*\) )"                                   // Ray
    R"(|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S*(?: std(?:out|err) [FP])?(?: \{[^}\n]*\})?[ \t])"  // a time, CRI and Loki
    R"(|... .\d \d\d:\d\d:\d\d [^:\n]*: )"                          // the journal
    R"(|> ?)";                                                      // a quotation in Markdown or mail
// clang-format on

struct UnprefixedLine {
    std::string_view text;
    // Empty if no prefix names a source.
    std::string_view source{};
};

// Removes any number of prefixes, except pdsh's.
UnprefixedLine without_prefix(std::string_view line);
bool starts_with_prefix(std::string_view line);
// Returns pdsh's "host: " prefix, or an empty string if the line has none.
std::string_view host_label_of(std::string_view line);

struct LineOrigin {
    // Each field is empty or zero if unknown.
    std::string host{};
    uint32_t pid = 0;
    // The global rank.
    std::optional<uint32_t> rank{};
    // The rank in the process group that the message concerns.
    std::optional<uint32_t> group_rank{};
};

// Both functions parse the text before a message. uptime_in() returns the kernel's timestamp in seconds.
LineOrigin origin_in(std::string_view before);
std::optional<double> uptime_in(std::string_view before);

}  // namespace peermem
