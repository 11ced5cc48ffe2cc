#pragma once

#include <optional>
#include <span>

#include "explain/events.hpp"
#include "os/regex.hpp"

namespace peermem {

// A LogSummary has one slot for each event, and then one for each entry of log_messages().
size_t slot_count_of_logs();
size_t slot_of_message(size_t index);

// One pattern of an event or a message, ready for matching.
class Signature {
public:
    struct Match {
        size_t length = 0;
        double number = 0;
        uint32_t vendor_code = 0;
    };

    Signature(LogPattern pattern, size_t slot);

    [[nodiscard]] std::string_view pattern() const { return pattern_.regex; }
    // What every match starts with.
    [[nodiscard]] const std::string& literal() const { return literal_; }
    [[nodiscard]] size_t slot() const { return slot_; }
    // The text must start with the literal.
    [[nodiscard]] std::optional<Match> match(std::string_view text) const;

private:
    LogPattern pattern_;
    size_t slot_;
    std::string literal_;
    bool is_only_literal_ = false;
    // Compiled on first use, since most patterns never occur in a log.
    mutable std::optional<Regex> regex_;
};

std::span<const Signature> signatures();

}  // namespace peermem
