#include "explain/log_summary.hpp"

#include "explain/redacted_quote.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// Without the parts of words that cutting a long line has left at its ends.
std::string_view whole_words_of(const LogMatch& match) {
    std::string_view text = match.text;
    if (const size_t space = text.rfind(' ');
        match.is_cut_after && space != std::string_view::npos && space > match.start) {
        text = text.substr(0, space);
    }
    return match.is_cut_before ? text.substr(std::min(text.find(' '), match.start)) : text;
}

}  // namespace

bool comes_before(const LogMatch& one, const LogMatch& other) {
    return std::pair(one.position.file, one.position.offset) < std::pair(other.position.file, other.position.offset);
}

const LogMatch* MatchSummary::first() const {
    const LogMatch* earliest = nullptr;
    for (const auto& [key, match] : first_by_key) {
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
    for (const char character : trim(whole_words_of(match))) {
        const bool is_space = character == ' ' || character == '\t' || character == '\n';
        if (!is_space || !words.ends_with(' ')) {
            words += is_space ? ' ' : character;
        }
    }
    return name_of(match.position.file) + ":" + std::to_string(match.line) + ": " +
           (match.is_cut_before ? "... " : "") + (redacts ? redacted_quote(words) : words) +
           (match.is_cut_after ? " ..." : "");
}

}  // namespace peermem
