#include "explain/log_summary.hpp"

#include "explain/redacted_quote.hpp"
#include "os/text.hpp"

namespace peermem {
namespace {

// Drops the partial words at the ends of a line that was cut.
std::string_view whole_words_of(const LogMatch& match) {
    std::string_view text = match.text;
    if (const size_t space = text.rfind(' ');
        match.is_cut_after && space != std::string_view::npos && space > match.start) {
        text = text.substr(0, space);
    }
    return match.is_cut_before ? text.substr(std::min(text.find(' '), match.start)) : text;
}

}  // namespace

std::string LogSummary::excerpt(std::string_view text) const {
    return redacts ? redacted_quote(text) : std::string(text);
}

std::string LogSummary::quote(const LogMatch& match) const {
    std::string words;
    for (const char character : trim(whole_words_of(match))) {
        const bool is_space = character == ' ' || character == '\t' || character == '\n';
        if (!is_space || !words.ends_with(' ')) {
            words += is_space ? ' ' : character;
        }
    }
    return match.file_name + ":" + std::to_string(match.line) + ": " + (match.is_cut_before ? "... " : "") +
           excerpt(words) + (match.is_cut_after ? " ..." : "");
}

}  // namespace peermem
