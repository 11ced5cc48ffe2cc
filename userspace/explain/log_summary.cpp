#include "explain/log_summary.hpp"

#include "explain/redacted_quote.hpp"
#include "os/text.hpp"

namespace peermem {

bool comes_before(const LogMatch& one, const LogMatch& other) {
    return std::pair(one.position.file, one.position.offset) < std::pair(other.position.file, other.position.offset);
}

const LogMatch* LogSummary::first(LogEvent event) const {
    const LogMatch* earliest = nullptr;
    for (const auto& [key, match] : of(event).first_by_key) {
        earliest = earliest == nullptr || comes_before(match, *earliest) ? &match : earliest;
    }
    return earliest;
}

const LogMatch* LogSummary::with(LogEvent event, double key) const {
    const auto found = of(event).first_by_key.find(key);
    return found == of(event).first_by_key.end() ? nullptr : &found->second;
}

std::string LogSummary::name_of(size_t file) const {
    return redacts ? std::string("file").append(std::to_string(file + 1)) : files[file].name;
}

std::string LogSummary::quote(const LogMatch& match) const {
    std::string words;
    for (const char character : trim(match.text)) {
        const bool is_space = character == ' ' || character == '\t' || character == '\n';
        if (!is_space || !words.ends_with(' ')) {
            words += is_space ? ' ' : character;
        }
    }
    return name_of(match.position.file) + ":" + std::to_string(match.line) + ": " +
           (redacts ? redacted_quote(words) : words);
}

}  // namespace peermem
