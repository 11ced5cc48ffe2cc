#pragma once

// Log messages whose meaning does not depend on the rest of the log. To add one, add an entry or a pattern to a file in
// this directory, and a case to tests/logs/spellings.

#include "explain/events.hpp"
#include "findings/finding.hpp"

namespace peermem {

enum class Weight : uint8_t {
    // Always reported.
    certain,
    // Not fatal by itself. Becomes an error if the run fails and nothing else explains the failure.
    suspect,
    // Has many possible causes, and is reported only if none of them is found.
    ambiguous,
};

struct LogMessage {
    std::vector<LogPattern> patterns;
    Finding finding;
    Weight weight = Weight::certain;
    // Set if a rule needs to know of the message too.
    std::optional<LogEvent> event{};
    // The message is ignored in a log that has this event.
    std::optional<LogEvent> unless{};
    // The message applies to every run in the input.
    bool is_about_machine = false;
};

// Of two entries with the same id and subject, the first that matches gives the wording.
const std::vector<LogMessage>& log_messages();

std::vector<LogMessage> module_messages();
std::vector<LogMessage> kernel_messages();
std::vector<LogMessage> network_messages();
std::vector<LogMessage> library_messages();
std::vector<LogMessage> job_messages();
std::vector<LogMessage> harmless_messages();

Finding harmless(const char* subject, const char* why);
// Makes a finding that caused a program to fail, and so is an error regardless of its default severity.
Finding fatal(Id id, const char* subject, const char* summary);

}  // namespace peermem
