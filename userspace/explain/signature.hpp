#pragma once

#include <optional>
#include <span>

#include "explain/events.hpp"
#include "explain/log_match.hpp"
#include "os/regex.hpp"

namespace peermem {

// Matches are kept in one slot for each event, and then one for each entry of log_messages().
size_t slot_of_message(size_t index);

// One pattern of an event or a message, ready for matching.
class Signature {
public:
    struct Match {
        size_t length = 0;
        MatchFields fields{};
    };

    struct Use {
        size_t slot = 0;
        Retention retention = Retention::distinct;
        Role role = Role::fact;
        bool is_about_machine = false;
    };

    Signature(LogPattern pattern, Use use);

    [[nodiscard]] std::string_view pattern() const { return pattern_.regex; }
    // What every match starts with.
    [[nodiscard]] const std::string& literal() const { return literal_; }
    [[nodiscard]] const Use& use() const { return use_; }
    [[nodiscard]] bool is(LogEvent event) const { return use_.slot == static_cast<size_t>(event); }
    // The literal must occur at position `at`.
    [[nodiscard]] std::optional<Match> match(std::string_view text, size_t at) const;

private:
    struct Compiled {
        std::optional<Regex> message;
        std::optional<Regex> before;
        std::optional<Regex> not_before;
        std::optional<Regex> not_after;
    };

    [[nodiscard]] const Compiled& compiled() const;

    LogPattern pattern_;
    Use use_;
    std::string literal_;
    bool is_only_literal_ = false;
    bool has_groups_ = false;
    // Compiled on first use, since most patterns never occur in a log.
    mutable std::optional<Compiled> compiled_;
};

std::span<const Signature> signatures();

}  // namespace peermem
