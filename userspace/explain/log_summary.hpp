#pragma once

// All that is kept of any number of logs. Its size has a bound, however long they are.

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "explain/signatures.hpp"

namespace peermem {

struct Position {
    size_t file = 0;
    uint64_t offset = 0;
};

struct LogMatch {
    Position position;
    uint64_t line = 0;
    std::array<double, 2> numbers{};
    std::optional<uint32_t> rank;
    // Its line, or of a long one the part around the message, which begins at `start`.
    std::string text;
    size_t start = 0;

    [[nodiscard]] std::string_view before() const { return std::string_view(text).substr(0, start); }
};

struct MatchSummary {
    uint64_t count = 0;
    Position last;
    // The first for each key: the rank where that matters, and otherwise the first number.
    std::map<double, LogMatch> first_by_key;
};

struct LogFile {
    std::string name;
    uint64_t size = 0;
    // The parts that look like the output of lspci, without prefixes.
    std::string lspci{};
};

struct LogSummary {
    std::vector<LogFile> files;
    std::array<MatchSummary, static_cast<size_t>(LogEvent::count)> summaries;
    // The report is for posting, so quotes are redacted and files are numbered.
    bool redacts = false;

    [[nodiscard]] const MatchSummary& of(LogEvent event) const { return summaries[static_cast<size_t>(event)]; }
    [[nodiscard]] bool has(LogEvent event) const { return of(event).count > 0; }
    // Null if there is none.
    [[nodiscard]] const LogMatch* first(LogEvent event) const;
    [[nodiscard]] const LogMatch* with(LogEvent event, double key) const;
    [[nodiscard]] std::string name_of(size_t file) const;
    // As in "job.log:12: the line".
    [[nodiscard]] std::string quote(const LogMatch& match) const;
};

bool comes_before(const LogMatch& one, const LogMatch& other);

}  // namespace peermem
