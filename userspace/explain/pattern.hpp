#pragma once

#include <cstdint>

namespace peermem {

// An RE2 expression that starts with literal characters. With seven or more the prefilter finds it anywhere; with
// fewer it is looked for only in the first MiB of the input, which is enough for what people type.
//
// The pattern is matched after curly quotes and backticks have become straight quotes. `\s*` also skips the prefix
// that a launcher puts before the next line. These named groups are kept:
//   number        a decimal number, such as a completion status or a size
//   error         text that starts within 60 bytes of an errno message; that errno becomes the number
//   vendor        the vendor's error code, in decimal or with 0x
//   name, detail  words such as a device, a peer or a setting, and something about it
//   host, rank    the process that the message is about, if it was printed by another
struct LogPattern {
    // `implied_number` is for a message without a number, such as UCX's text for a completion status.
    LogPattern(const char* expression, uint32_t implied_number = 0) : regex(expression), number(implied_number) {}

    // Conditions on the text that ends where the pattern starts, and on the text that starts where it ends.
    LogPattern& preceded_by(const char* expression) {
        before = expression;
        return *this;
    }
    LogPattern& not_preceded_by(const char* expression) {
        not_before = expression;
        return *this;
    }
    LogPattern& not_followed_by(const char* expression) {
        not_after = expression;
        return *this;
    }

    const char* regex;
    uint32_t number;
    const char* before = nullptr;
    const char* not_before = nullptr;
    const char* not_after = nullptr;
};

enum class Retention : uint8_t {
    // Only the first match of a run. The search then pauses, which makes frequent lines cheap.
    first,
    // The first with each number and name.
    distinct,
    // The first with each number and name, from each host and rank.
    by_origin,
    each,
};

enum class Role : uint8_t {
    fact,
    // Distinguishes runs, hosts and ranks. Every process prints such lines, so the search stops after a limit.
    description,
    // Explains the line that it matches.
    diagnosis,
    // Shows that something failed, unless a diagnosis explains the same line.
    failure_indicator,
};

}  // namespace peermem
