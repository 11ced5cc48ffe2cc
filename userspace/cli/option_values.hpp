#pragma once

// The values of options that have a syntax of their own. All of these throw Error.

#include <chrono>

#include "os/text.hpp"
#include "rules/options.hpp"

namespace peermem {

Error invalid_value(const std::string& option, const std::string& text, const std::string& next_step);

void read_expectation(const std::string& text, CheckOptions& options);
std::vector<FindingPattern> read_finding_patterns(const std::string& text);
std::chrono::milliseconds read_duration(const std::string& text);
std::vector<uint32_t> read_sizes(const std::string& text);
uint64_t read_collective_size(const std::string& option, const std::string& text);
void read_variable(const std::string& text, Environment& environment);
// In decimal, even with a leading zero, or in hexadecimal after 0x.
uint32_t read_number(const std::string& option, const std::string& text, uint32_t min_value, uint32_t max_value);

}  // namespace peermem
