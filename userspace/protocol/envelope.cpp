#include "protocol/envelope.hpp"

#include <fmt/core.h>

#include "os/error.hpp"
#include "os/version.hpp"

namespace peermem {
namespace {

constexpr std::string_view envelope_marker = "peermem-protocol ";

}  // namespace

std::string in_envelope(std::string_view kind, const std::string& json_line) {
    return fmt::format("{}{} {} {}", envelope_marker, build_id, kind, json_line);
}

std::optional<Envelope> find_envelope(std::string_view line) {
    const size_t start = line.find(envelope_marker);
    if (start == std::string_view::npos) {
        return std::nullopt;
    }
    line.remove_prefix(start + envelope_marker.size());
    const auto take_word = [&] {
        constexpr size_t max_word_bytes = 64;
        const std::string_view word = line.substr(0, std::min(line.find(' '), max_word_bytes));
        line.remove_prefix(std::min(word.size() + 1, line.size()));
        return word;
    };
    return Envelope{take_word(), take_word(), line};
}

Envelope open_envelope(std::string_view line) {
    const auto envelope = find_envelope(line);
    if (!envelope) {
        throw Malformed("it is not a message of peermem-check");
    }
    if (envelope->build != build_id) {
        throw Malformed(fmt::format("it comes from build {}, and this is build {}", envelope->build, build_id));
    }
    return *envelope;
}

}  // namespace peermem
