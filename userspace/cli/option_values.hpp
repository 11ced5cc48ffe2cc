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

// In decimal, or with 0x in hexadecimal. CLI11's own conversion would read a leading zero as octal.
template <class Number>
Number read_number(const std::string& option, const std::string& text, Number min_value, Number max_value) {
    const auto number = parse_number<Number>(text, text.starts_with("0x") ? 16 : 10);
    if (!number || *number < min_value || *number > max_value) {
        throw invalid_value(option, text,
                            "give a number from " + std::to_string(min_value) + " to " + std::to_string(max_value));
    }
    return *number;
}

}  // namespace peermem
