#include "cli/option_values.hpp"

#include "protocol/ranks.hpp"
#include "transfer/workload.hpp"

namespace peermem {

using namespace std::chrono_literals;

Error invalid_value(const std::string& option, const std::string& text, const std::string& next_step) {
    return {ExitCode::usage, "'" + text + "' is not a valid value for " + option, next_step};
}

void read_expectation(const std::string& text, CheckOptions& options) {
    const size_t equals = std::min(text.find('='), text.size());
    const std::string kind = text.substr(0, equals);
    const std::string value = text.substr(std::min(equals + 1, text.size()));
    if (const auto count = parse_number<unsigned>(value); count && (kind == "gpus" || kind == "nics")) {
        (kind == "gpus" ? options.expected_gpus : options.expected_nics) = *count;
    } else if (const double gbps = parse_decimal(value).value_or(0); gbps > 0 && kind == "rate") {
        options.expected_gbps = gbps;
    } else if (text == "ibgda" || text == "gdrcopy") {
        (text == "ibgda" ? options.expects_ibgda : options.expects_gdrcopy) = true;
    } else if (!text.empty()) {
        throw invalid_value("--expect", text, "give any of gpus=8,nics=8,rate=400,ibgda,gdrcopy");
    }
}

std::vector<FindingPattern> read_finding_patterns(const std::string& text) {
    const size_t colon = std::min(text.find(':'), text.size());
    const std::string subject = text.substr(std::min(colon + 1, text.size()));
    const auto address = PciAddress::parse(subject);
    const auto ids = std::string_view(text).substr(0, colon);
    std::vector<FindingPattern> patterns;
    // A subject can contain commas, so only an entry without one is a list.
    for (const auto name : colon < text.size() ? std::vector{ids} : split(ids, ',')) {
        const auto id = from_name<Id>(name);
        if (!id) {
            throw Error(ExitCode::usage, "no finding has the id '" + std::string(name) + "'",
                        "give one that a report shows");
        }
        patterns.push_back({*id, address ? address->text() : subject});
    }
    return patterns;
}

std::chrono::milliseconds read_duration(const std::string& text) {
    const std::chrono::seconds unit = text.ends_with('h') ? 1h : (text.ends_with('m') ? 1min : 1s);
    const bool has_unit = unit != 1s || text.ends_with('s');
    const auto time = unit * parse_decimal(text.substr(0, text.size() - (has_unit ? 1 : 0))).value_or(0);
    if (time < 10ms || time > max_duration) {
        throw invalid_value("--duration", text, "give seconds, or a time such as 10m or 2h, of at most 24h");
    }
    return std::chrono::round<std::chrono::milliseconds>(time);
}

uint64_t read_collective_size(const std::string& option, const std::string& text) {
    const auto bytes = parse_byte_count(text);
    if (!bytes || *bytes < min_collective_bytes || *bytes > max_collective_bytes) {
        throw invalid_value(option, text, "give a size from 1M to 32G");
    }
    return *bytes;
}

void read_variable(const std::string& text, Environment& environment) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == npos) {
        throw invalid_value("--env", text, "give NAME=VALUE");
    }
    environment[text.substr(0, equals)] = text.substr(equals + 1);
}

std::vector<uint32_t> read_sizes(const std::string& text) {
    auto sizes = parse_sizes(text);
    if (sizes.empty()) {
        throw invalid_value("--size", text,
                            "give a size such as 64, 64K or 8M, up to 64M; a range such as 2:8M; or sweep");
    }
    return sizes;
}

uint32_t read_number(const std::string& option, const std::string& text, uint32_t min_value, uint32_t max_value) {
    const auto value = parse_number<uint32_t>(text, text.starts_with("0x") ? 16 : 10);
    if (!value || *value < min_value || *value > max_value) {
        throw invalid_value(option, text,
                            "give a number from " + std::to_string(min_value) + " to " + std::to_string(max_value));
    }
    return *value;
}

}  // namespace peermem
