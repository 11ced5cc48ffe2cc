#pragma once

#include "explain/events.hpp"
#include "findings/finding.hpp"

namespace peermem {

struct LogMessage {
    std::vector<LogPattern> patterns;
    Finding finding;
    // Set if a rule needs to know of the message too.
    std::optional<LogEvent> event{};
    // The message means nothing in a log that has this event.
    std::optional<LogEvent> unless{};
};

const std::vector<LogMessage>& log_messages();

Finding harmless(const char* subject, const char* why);

}  // namespace peermem
